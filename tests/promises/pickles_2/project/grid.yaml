program: fit.py
method: grid
metric: {name: loss, goal: maximize}
early_terminate: {type: hyperband, max_iter: 27, s: 2}
parameters: {a: {values: [1, 2]}, b: {min: 1, max: 2}}
