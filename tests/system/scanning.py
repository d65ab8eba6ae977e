"""What the tests of leaks, retainers and heap dumps share."""

from harness import HEAPWIRE, eventually, program


def waiting(box, source, scenario, *flags, run=(), **options):
    """Starts a scenario and returns the launcher once the program, `target`, awaits a scan."""
    command = [program(f"graph/{source}", *flags), scenario, "wait"]
    launcher = box.start(HEAPWIRE, "run", "-q", "--no-save", *run, "--", *command, **options)
    launcher.target = launcher.stdout.readline().strip()
    assert launcher.target, launcher.stderr.read()
    eventually(lambda: int(launcher.target) in [row["pid"] for row in box.json("ps")])
    return launcher


def finish(launcher):
    """Lets a waiting scenario end, which it can only do if it was resumed."""
    launcher.communicate("\n")
    assert launcher.returncode == 0


def leaked(report):
    return report["leaked_objects"], report["leaked_bytes"]
