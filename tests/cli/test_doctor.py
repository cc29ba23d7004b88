def test_a_healthy_machine(cli, ssd, device):
    done = cli("doctor", "--model", ssd, env={"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {})
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "0 faults found.")
    assert f"ms on {device} (" in done.stdout
    assert ("NVDEC decoded" in done.stdout) == (device != "cpu")


def test_a_fault_comes_with_its_fix(cli, tmp_path):
    (tmp_path / "bad.onnx").write_text("text")
    done = cli("doctor", "--model", "bad.onnx")
    assert done.returncode == 1
    assert "FAULT model" in done.stdout
    assert "Check that it was copied whole" in done.stdout
