"""Random lines, run by real bash among stub programs. What a line that counts as understood does was seen."""

import random
import shutil
import subprocess

from asklater.domain.rules.shell import read_line

PROGRAMS = ("aa", "bb", "cc")
PIECES = [
    *PROGRAMS * 6,
    *[" "] * 22,
    *(
        ";",
        "&&",
        "||",
        "|",
        "\n",
        "(",
        ")",
        "{ ",
        "; }",
        "$(",
        "`",
        "'",
        '"',
        "\\",
        "\\\n",
        "#",
        "$",
        "=",
        "\t",
    ),
    *(
        "> out",
        ">> log",
        "2>&1",
        "<<< ",
        "<(",
        "${",
        "}",
        "$'",
        "x",
        "-n",
        "V=1 ",
        "*",
        "~",
        "{x,y}",
        "!",
        ">",
    ),
    *("<<E\n", "<<'E'\n", "\nE\n", '"$(bb)"', "$(cc x)", "'x y'", '"x y"', "`cc`", "\\;", "''"),
]


def understood_lines(seed, wanted):
    draw, found = random.Random(seed), {}
    while len(found) < wanted:
        text = "aa " + "".join(draw.choices(PIECES, k=draw.randint(2, 9)))
        line = read_line(text, "/")
        # Nothing leaves the scratch folder, as no line has a slash and that folder is also home.
        if not line.unclear and all(each.words and each.words[0].text for each in line.commands):
            found[text] = line
    return found


def unseen_in(folder, seed, wanted):
    """Return how many programs ran, and each thing that bash did and the reader missed."""
    (stubs := folder / "bin").mkdir()
    for name in PROGRAMS:
        (stubs / name).write_text(f'#!/bin/sh\nprintf "%s\\0" "{name} $*" >> "$RAN"\n')
        (stubs / name).chmod(0o755)
    runs, missed = 0, []
    for number, (text, line) in enumerate(understood_lines(seed, wanted).items()):
        (work := folder / str(number)).mkdir()
        (log := folder / "ran").write_text("")
        environment = {"PATH": str(stubs), "HOME": str(work), "RAN": str(log)}
        subprocess.run(
            [shutil.which("bash"), "-c", text], cwd=work, env=environment, input=b"", capture_output=True
        )
        for ran in log.read_text().split("\0")[:-1]:
            runs += 1
            if not any(could_be(ran, each.words) for each in line.commands):
                missed.append((text, ran))
        named = {each.word.text for each in line.files if each.use == "change"}
        if None not in named and not any(
            each.word.is_pattern or "~" in each.word.source for each in line.files
        ):
            missed += [(text, each.name) for each in work.iterdir() if each.name not in named]
    return runs, missed


def could_be(ran, words):
    if any(each.text is None or each.is_pattern or "~" in each.source for each in words):
        return words[0].is_pattern or ran.split()[0] == words[0].text
    return ran == f"{words[0].text} {' '.join(each.text for each in words[1:])}"


def test_every_program_argument_and_written_file_was_seen(tmp_path):
    runs, missed = unseen_in(tmp_path, seed=1, wanted=1200)
    assert runs > 1000 and missed == []
