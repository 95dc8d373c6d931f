_target_: sklearn.linear_model.SGDClassifier
alpha: 0.0001
random_state: ${seed}
