"""A program for Transformers' Trainer, with a tiny GPT-2."""

import os

import torch
import transformers

from gridlib import attach, function_main, get_xp

from .interruption import Interruption, exit_at_once

SETUPS = {
    "epochs": {"num_train_epochs": 3, "eval_strategy": "epoch", "save_strategy": "epoch"},
    "steps": {"max_steps": 8, "eval_strategy": "steps", "eval_steps": 2, "save_steps": 4},
    "longer": {"max_steps": 12, "eval_strategy": "steps", "eval_steps": 2, "save_steps": 4},
    "unsaved": {"num_train_epochs": 3, "eval_strategy": "epoch", "save_strategy": "no"},
    "early": {"num_train_epochs": 9, "eval_strategy": "epoch", "save_strategy": "epoch"}
    | {"load_best_model_at_end": True, "metric_for_best_model": "loss", "save_total_limit": 1},
    "two": {"num_train_epochs": 2, "eval_strategy": "epoch", "save_strategy": "epoch"},
    "long": {"num_train_epochs": 20, "eval_strategy": "epoch"},
}


@function_main
def main(setup="epochs", at=0, how="signal", lr=0.05, publish=0):
    interruption, ranks = Interruption(at, how), int(os.environ.get("WORLD_SIZE", "1"))
    data = [{"input_ids": torch.arange(4), "labels": torch.arange(4)}] * 3 * ranks
    for name in ["a", "b"] if setup == "two" else [""]:
        transformers.set_seed(0)
        sizes = {"vocab_size": 8, "n_positions": 4, "n_embd": 4, "n_layer": 1, "n_head": 1}
        drops = dict.fromkeys(["resid_pdrop", "embd_pdrop", "attn_pdrop"], 0.0)
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, **drops))
        model.register_forward_pre_hook(lambda own, _: interruption() if own.training else None)
        args = transformers.TrainingArguments(
            f"{get_xp().folder}/shared-by-both" if name else "shared-by-all",
            **SETUPS[setup],
            learning_rate=lr,
            per_device_train_batch_size=1,
            logging_steps=1,
            use_cpu=True,
            ddp_backend="gloo" if ranks > 1 else None,
            disable_tqdm=True,
            report_to="none",
        )
        stopping = [transformers.EarlyStoppingCallback(2, 9)] if setup == "early" else []
        trainer = transformers.Trainer(model, args, None, data, data, callbacks=stopping)
        attach(trainer, name, publish=publish).train()
    trainer.evaluate(metric_key_prefix="test")
    if ranks > 1:
        torch.distributed.barrier()
        exit_at_once()


if __name__ == "__main__":
    main()
