_target_: sklearn.neural_network.MLPClassifier
alpha: 0.0001
learning_rate_init: 0.01
random_state: ${seed}
