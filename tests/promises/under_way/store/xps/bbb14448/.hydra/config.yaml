width: 16
hidden: ${width}
optim:
  lr: 0.1
