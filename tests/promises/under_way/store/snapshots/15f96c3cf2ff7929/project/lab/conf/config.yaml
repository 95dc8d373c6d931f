width: 8
hidden: ${width}
optim: {lr: 0.1}
