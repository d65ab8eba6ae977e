"""Help, mistakes, colour, progress, the man page and completion."""

import os
import re

import pytest

from harness import BUILD, HEAPWIRE
from reporting import PINNED, Terminal, one_line, watch_sites, write_pprof


def documented_options(box):
    """Each command's long options, by its --help."""
    overview = box.heapwire("--help").stdout
    names = re.findall(r"^  (\w+) ", overview, re.MULTILINE)
    assert {"run", "top", "dump"} < set(names)
    helps = {name: box.heapwire(name, "--help").stdout for name in names}
    assert all(len(line) <= 80 for text in (overview, *helps.values()) for line in text.split("\n"))
    return {
        name: re.findall(r"^(?:  -\w, | {6})(--[\w-]+)", text, re.MULTILINE)
        for name, text in helps.items()
    }


def test_version(box):
    assert re.fullmatch(r"heapwire \d+\.\d+\.\d+\n", box.heapwire("--version").stdout)


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["tpo"], "did you mean 'top'?"),
        (["alloc"], "did you mean 'allocs'?"),
        (["./server"], "heapwire run -- ./server"),
        (["top"], "TARGET is missing"),
        (["diff", "a"], "NEW is missing"),
        (["top", "a", "b"], "unexpected argument 'b'"),
        (["top", "a", "--stakcs"], "did you mean --stacks?"),
        (["top", "a", "-z"], "unknown option -z"),
        (["top", "a", "--by"], "--by needs a value"),
        (["top", "a", "--json=1"], "--json takes no value"),
        (["top", "a", "--by", "size"], "live, peak, total"),
        (["top", "a", "--pid", "0"], "too small"),
        (["top", "a", "-n", "\033[2J"], "'\\x1b[2J' is not a whole number"),
        (["top", PINNED, "--watch"], "needs a running process"),
        (["top", PINNED, "--watch", "2"], "needs a running process"),
        (["top", "-n", "5", PINNED, "--watch", "2", "--json"], "needs a running process"),
        (["top", "--watch", "2", PINNED], "needs a running process"),
        (["top", "--watch", "2", "ms", PINNED], "'2 ms' is too small"),
        (["diff", "a", "b", "-o", "change.json"], "--json >FILE"),
    ],
)
def test_wrong_usage_gets_one_line(box, arguments, words):
    assert words in one_line(box.heapwire(*arguments, status=2))


def test_run_leaves_its_program_s_options_alone(box):
    result = box.heapwire("run", "-q", "--no-save", "--sample", "1 MB", "echo", "-q", "--help")
    assert result.stdout == "-q --help\n"
    assert "--sample" in one_line(box.heapwire("run", "--sample=lots", "true", status=125))


def test_a_unit_may_be_a_word_of_its_own(box):
    run = ["run", "-q", "--no-save", "--max-peak"]
    box.heapwire(*run, "10", "MB", "ls")
    box.heapwire(*run, "10", "bytes", "--", "ls", status=23)
    assert "cannot run m" in box.heapwire(*run, "10", "m", "argument", status=127).stderr


def test_an_optional_value_does_not_take_the_target(box):
    for arguments in (["--watch", "4194304"], ["--watch", "4194304", "--json"]):
        assert "no process 4194304" in one_line(box.heapwire("top", *arguments, status=1))


def test_options_may_follow_the_target_whatever_the_environment(box):
    assert box.json("info", PINNED, env={"POSIXLY_CORRECT": "1"})["name"] == "shop"


def test_a_url_is_explained(box):
    assert "--listen" in one_line(box.heapwire("top", "http://127.0.0.1/", status=1))


def test_a_full_disk_fails_a_report(box):
    with open("/dev/full", "w") as full:
        assert "No space" in box.heapwire("info", PINNED, stdout=full, status=1).stderr


def test_colour_only_on_a_terminal_that_wants_it(box):
    assert "\033[1m" in Terminal(box, "top", PINNED).read()
    assert "\033[1m" in Terminal(box, "top", PINNED, NO_COLOR="").read()
    plain = box.heapwire("top", PINNED).stdout
    assert "\033" not in plain
    assert Terminal(box, "top", PINNED, NO_COLOR="1").read() == plain
    assert Terminal(box, "top", PINNED, TERM="dumb").read() == plain


def test_a_narrow_terminal_keeps_the_end_of_a_long_site(box):
    profile = write_pprof(box.folder / "long.pb.gz", [(["a日".encode() * 40 + b"/z.c"], 1)])
    text = Terminal(box, "top", profile, columns=70, NO_COLOR="1").read()
    (row,) = (line for line in text.split("\n") if "..." in line)
    assert row.endswith("(z.c:1)") and len(row) + row.count("日") <= 70


def test_binary_output_is_kept_off_a_terminal(box):
    assert "binary" in Terminal(box, "dump", PINNED, "-o", "-").read()


def test_long_work_shows_progress_and_clears_it(box):
    terminal = Terminal(box, "info", "-")
    terminal.read(until="Reading the profile... 1 s")
    os.write(terminal.process.stdin.fileno(), PINNED.read_bytes())
    terminal.process.stdin.close()
    assert re.search(r" s\r\033\[K.*shop", terminal.read())


def test_the_man_page_is_clean_and_complete(box):
    page = box.call("man", "--warnings", "--nh", "-l", BUILD / "heapwire.1")
    assert not page.stderr and "@" not in page.stdout
    section = r"^   (\w+) \[OPTIONS\](.*?)(?=^ {0,3}\w)"
    sections = dict(re.findall(section, page.stdout, re.MULTILINE | re.DOTALL))
    for command, options in documented_options(box).items():
        assert all(option in sections[command] for option in options if option != "--help")


def complete_in_bash(box, *words):
    script = """source "$0"; compopt() { :; }; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _heapwire "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = BUILD / "completions/heapwire"
    return box.call("bash", "-c", script, completion, HEAPWIRE, *words).stdout.split()


def test_bash_completion(box):
    for command, options in documented_options(box).items():
        assert complete_in_bash(box, command, "--") == options
    assert complete_in_bash(box, "d") == ["diff", "dump"]
    assert complete_in_bash(box, "top", "--by", "t") == ["total", "temporary"]
    assert complete_in_bash(box, "dump", "--format", "=", "h") == ["hprof", "heapprofd"]
    pid = watch_sites(box).target
    assert complete_in_bash(box, "top", pid[0]) == [pid]


@pytest.mark.parametrize(
    "typed, completed",
    [("thr", "threads"), ("top --by tem", "top --by temporary"), ("run --no-s", "run --no-save")],
)
def test_zsh_completion(box, typed, completed):
    script = """zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "fpath=($0 \\$fpath); autoload compinit; compinit -u -D; echo rea''dy"
        zpty -w shell 'heapwire() { print -r "<""$*>" }; bindkey -e'
        zpty -r shell line '*ready*'
        zpty -w shell "heapwire $1"$'\\t'
        zpty -r shell line '*<[a-z]*>*'; print -r $line"""
    shown = box.call("zsh", "-f", "-c", script, BUILD / "completions", typed).stdout
    assert f"<{completed}>" in shown
