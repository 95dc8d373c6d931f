"""The digits again, with a model that Hydra builds from conf/."""

from hydra.utils import instantiate

from gridlib import get_xp, hydra_main


@hydra_main(config_name="config", config_path="conf", version_base="1.2")
def main(cfg):
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    images, labels = load_digits(return_X_y=True)
    x_train, x_valid, y_train, y_valid = train_test_split(images / 16, labels, random_state=0)
    model = instantiate(cfg.model)
    for _ in range(cfg.epochs):
        model.partial_fit(x_train, y_train, classes=range(10))
        get_xp().link.push_metrics({"valid": {"accuracy": model.score(x_valid, y_valid)}})


if __name__ == "__main__":
    main()
