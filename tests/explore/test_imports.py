def test_a_plain_grid_loads_no_rule_no_sampler_and_no_reader_of_sweep_files(local):
    local.grid("launcher(x=1)")
    code = """
        import sys, gridlib.cli
        gridlib.cli.main(["grid", "g", "--dry-run"])
        print(*sys.modules)
    """
    loaded = local.python(code, cold=True).stdout.split()
    assert "gridlib.explore.launcher" in loaded
    unused = ("stopping", "search", "worker.racing", "explore.files.yaml", "explore.files.wandb")
    assert [name for name in loaded if name.startswith(tuple(f"gridlib.{u}" for u in unused))] == []
