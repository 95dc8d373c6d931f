program: fit.py
method: bayes
run_cap: 3
metric: {name: loss, goal: minimize}
early_terminate: {type: hyperband, min_iter: 3}
parameters:
  a: {distribution: log_uniform_values, min: 1.0e-4, max: 0.1}
  b: {values: [1, 2]}
  c: {min: 1, max: 9}
  d: {distribution: q_uniform, min: 0, max: 1, q: 0.25}
  e: {distribution: normal, mu: 0, sigma: 1}
  f: {parameters: {g: {value: 1}, h: {values: [u, v]}}}
  i: {distribution: q_log_normal, mu: 0, sigma: 1, q: 0.5}
  j: {distribution: inv_log_uniform_values, min: 0.1, max: 1}
