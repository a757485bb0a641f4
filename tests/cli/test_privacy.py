"""What a run holds of the user's, and who can read it."""

import base64
import gzip
import json
import pickle
import re
import shutil
import stat
import struct
import sys
import zlib

import pytest

from support.harness import MIB, PEAKLINE
from support.torch_fixtures import torch_settings

# Put together here, so that no scanner takes this file for a leak.
SERVICE_TOKEN = "hf" + "_" + "qWeRtYuIoPaSdFgHjKlZxCvBnMqWeRtYuI"
RANDOM_KEY = base64.b64encode(bytes(range(7, 250, 7))).decode()[:40]
PRIVATE = "PRIVATE" + " KEY"


def everything_in(folder):
    """The bytes of a run's files, and of every deflated stream within them."""
    found = b""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        data = path.read_bytes()
        found += data
        for block in re.finditer(b"PACK", data):
            at = block.start() + 44
            for size in struct.unpack_from("<4I", data, block.start() + 28):
                found += inflated(data[at : at + size])
                at += size
    return found.decode(errors="replace")


def inflated(data):
    for bits in (-15, 15):
        try:
            return zlib.decompress(data, bits)
        except zlib.error:
            continue
    return data


def page_text(page):
    packed = re.search(r"<script id=data[^>]*>([^<]*)", page)[1]
    return page + gzip.decompress(base64.b64decode(packed)).decode()


def open_to_others(path):
    return [one.name for one in [path, *path.rglob("*")] if one.stat().st_mode & 0o077]


def test_only_the_owner_can_read_a_run_however_it_was_made(harness):
    harness.write(
        "inside.py",
        """
        import peakline
        with peakline.record("recorded") as run, peakline.profile("step"):
            held = bytearray(1 << 20)
        run.save("copied")
        peakline.generate_profiling_report(output_dir=".", file_name="steps", open_browser=False)
        """,
    )
    harness.write("snapshot.pickle", "").write_bytes(pickle.dumps({"segments": []}))
    (harness.folder / "prepared").mkdir(0o755)
    script = """
        set -e; umask 000
        $P run -q -o plain sleep 0.1
        $P run -q -o prepared true
        for rank in 0 1; do RANK=$rank WORLD_SIZE=2 $P run -q -o job true; done
        $P report job
        $P import -q -o imported snapshot.pickle
        $P view --no-open plain
        $P report --html page.html plain
        $P export --format sqlite -o run.db plain
        $PYTHON inside.py
    """
    result = harness.execute("sh", "-c", script, env={"P": str(PEAKLINE), "PYTHON": sys.executable})
    assert result.returncode == 0, result.stderr
    assert list(harness.folder.glob("job/rank-1/summary-*"))
    for name in [
        "plain",
        "prepared",
        "job",
        "imported",
        "recorded",
        "copied",
        "page.html",
        "run.db",
        "steps.html",
    ]:
        assert open_to_others(harness.folder / name) == [], name
    assert harness.report("copied")["complete"]


def test_a_folder_that_all_may_write_in_stays_so_with_private_files(harness):
    shared = harness.folder / "shared"
    shared.mkdir()
    shared.chmod(0o1777)
    assert harness.peakline("run", "-q", "-o", "shared", "true").returncode == 0
    assert (stat.S_IMODE(shared.stat().st_mode), open_to_others(shared)) == (0o1777, ["shared"])


@pytest.mark.parametrize("env", [{}, {"RANK": "0", "WORLD_SIZE": "1"}], ids=["alone", "job"])
def test_git_ignores_the_usual_folder(harness, env):
    harness.execute("git", "init")
    harness.write("program.c", "")
    assert harness.peakline("run", "-q", "true", env=env).returncode == 0
    assert harness.execute("git", "status", "--porcelain").stdout == "?? program.c\n"


def test_a_program_that_never_starts_leaves_no_folder(harness):
    assert harness.peakline("run", "./absent").returncode == 127
    assert list(harness.folder.iterdir()) == []


MASKED_WORDS = [
    (["--token", "hush1"], ["--token", "***"]),
    (["--api-key=hush2 hush3"], ["--api-key=***"]),
    (["--hub_token", "-hush4"], ["--hub_token", "***"]),
    (["-dbPassword", "hush5"], ["-dbPassword", "***"]),
    (["KEY=hush6", "+wandb.api_key=hush7"], ["KEY=***", "+wandb.api_key=***"]),
    (["AWS_SECRET_ACCESS_KEY=hush8"], ["AWS_SECRET_ACCESS_KEY=***"]),
    (["postgres://me:hu@sh9@db:5432/x"], ["postgres://me:***@db:5432/x"]),
    (["--data=https://h/x?a=1&token=hush10&b=2"], ["--data=https://h/x?a=1&token=***&b=2"]),
    (["-H", "Authorization: Bearer hush11"], ["-H", "Authorization: Bearer ***"]),
    (['{"lr": 1, "password": "hush12"}'], ['{"lr": 1, "password": "***"}']),
    (["-c", "PGPASSWORD=hush13 x --token 'hush14' y"], ["-c", "PGPASSWORD=*** x --token '***' y"]),
    (["--model", SERVICE_TOKEN, RANDOM_KEY], ["--model", "***", "***"]),
]
PLAIN_WORDS = [
    "--max-tokens",
    "512",
    "--tokenizer",
    "gpt2",
    "--pad_token",
    "x",
    "--password-file",
    "/run/p",
    "--use_auth_token",
    "--lr",
    "3",
    "OMP_NUM_THREADS=4",
    "https://host:8080/a@b",
    "meta-llama/Meta-Llama-3-8B-Instruct",
    "--key-dim",
    "64",
    "0123456789abcdef0123456789abcdef01234567",
]


def test_secrets_on_the_command_line_are_masked_and_the_program_still_gets_them(harness):
    given = [word for words, _ in MASKED_WORDS for word in words] + PLAIN_WORDS
    stored = [word for _, words in MASKED_WORDS for word in words] + PLAIN_WORDS
    script = harness.write("echo.sh", '#!/bin/sh\nenv printf "%s\\n" "$@"\ntrue\n')
    script.chmod(0o755)
    report = harness.profile(script, *given)
    assert report.result.stdout.splitlines() == given
    assert report["command"][1:] == stored
    assert "--tokenizer" in everything_in(report.folder)
    assert not re.search(f"hush|{SERVICE_TOKEN}", everything_in(report.folder))


def test_a_recording_masks_its_command_and_its_name(harness):
    source = """
        import sys, peakline
        with peakline.record("run", name=f"test[token={sys.argv[2]}]"):
            pass
    """
    harness.execute(sys.executable, harness.write("program.py", source), "--token", "hush")
    assert harness.report("run")["command"][-2:] == ["--token", "***"]
    assert "hush" not in everything_in(harness.folder / "run")


KEYS_IN_PYTHON = f'''
    import argparse, os
    import credentials
    API_KEY = "hush1"
    password: str = 'hush2'
    os.environ["HF_TOKEN"] = "hush3"
    settings = {{"user": "me", "client_secret": "hush4", "fs.s3.secret": "hush14"}}
    passwords = {{}}
    passwords["me"] = "hush15"
    token = os.getenv("SERVICE_TOKEN", "hush5")
    argparse.ArgumentParser().add_argument("--api-key", type=str, default="hush6")
    SIGNING_KEY = (
        "hush7"
        "hush8"
    )
    url = f"redis://me:hush9@{{token}}/0"
    plain = ["{SERVICE_TOKEN}", "{RANDOM_KEY}"]  # The old one was token=hush10
    pem = """-----BEGIN {PRIVATE}-----
    hush11hush11hush11
    -----END {PRIVATE}-----"""
    pad_token = "pad"; order = dict(key="loss"); other_token = token
    print("token:", len(token), "end", f"token={{len(token)}}")
    held = bytearray(4 << 20), dict(password="hush12"), credentials.load()
'''


def test_keys_in_a_file_that_ran_are_masked_and_its_code_is_not(harness):
    harness.write("credentials.py", "def load():\n    return bytearray(1 << 20), 'hush13'\n")
    script = harness.write("program.py", KEYS_IN_PYTHON)
    report = harness.profile(script)
    carried = everything_in(report.folder)
    assert not re.search(f"hush|{SERVICE_TOKEN}|{re.escape(RANDOM_KEY)}", carried)
    expected = script.read_text().replace(SERVICE_TOKEN, "#" * len(SERVICE_TOKEN))
    expected = expected.replace(RANDOM_KEY, "#" * len(RANDOM_KEY))
    assert re.sub(r"hush\d+", lambda key: "#" * len(key[0]), expected) in carried
    assert "credentials.py is named like a file of secrets" in report.notes


KEYS_IN_EXPRESSIONS = """
    held = bytearray(4 << 20)
    def never_called(api_key: str | None = None or "hush1", mode="plain"):
        token = os.environ.get("T") or "hush2"
        password = "hush3" if testing else decode(b"hush4")
        self.secret: dict[str, str] = field(default="hush5", description="What it is")
        HF_TOKEN = os.getenv(
            "HUB",  # Where it is looked for.
            default="hush6",
        )
        user, passwd = me, "hush7"
        auth_token, user = "hush8", me
        os.environ["WANDB_KEY"] = settings["wandb"] or "hush9"
        connect(password=lookup() or f"hush10{suffix}", host="db")
        settings = {"client_secret": given or "hush11", "region": "north"}
        parser.add_argument("-t", "--token", help="Yours (if any)", default=env("T", "hush12"))
        parser.add_argument("-p", default="hush13", dest="password")
        login(config.get("password", "hush14"), args.token or "hush15", "plain")
        login(os.getenv("HF_TOKEN") or os.getenv("OTHER") or "hush16")
        secret = getattr(run.settings, "model", "hush17")
        if (token := read() or "hush18") and mode == "plain":
            key = rearrange(batch["keys"], "b n d -> b d n").to("cuda:0")
        if token or mode == "plain": name = "plain"
        for token in "plain": name = "plain"
        rows.sort(key=lambda row: row["Loss"])
        token = given or "<pad>"
        name = "plain"
"""


def test_every_string_in_the_value_of_a_secret_is_masked_except_names(harness):
    script = harness.write("program.py", KEYS_IN_EXPRESSIONS)
    carried = everything_in(harness.profile(script).folder)
    for line in script.read_text().splitlines():
        assert re.sub(r"hush\d+", lambda key: "#" * len(key[0]), line) in carried
    assert "hush" not in carried


WASTEFUL = """
    const char password[] = "hush1"; /* token=hush2*/ char *token = 0 ? getenv("T") : "hush4";
    cl_mem first = make(4 * MIB); // A remark of mine.
    touch(first);
    finish();
    cl_mem second = make(4 * MIB);
    touch(second);
    finish();
    release(first);
    release(second);
"""


def test_without_source_the_first_answer_has_all_its_advice(harness):
    program = harness.build(WASTEFUL, before='#define API_KEY "hush3"')
    usual, bare = harness.profile(program), harness.profile(program, options=["--no-source"])
    assert "remark of mine" in everything_in(usual.folder)
    assert "hush" not in everything_in(usual.folder)
    assert "make(4" not in everything_in(bare.folder)
    assert usual.planned[0]["name"] == "first"
    assert "first (line 7) is not used" in usual.result.stderr
    assert "first (line 7) is not used" in bare.result.stderr
    assert bare["findings"][0]["advice"] == usual["findings"][0]["advice"]

    for words in (["--html", "-"], ["--markdown"], ["--source", "program.c"]):
        read = page_text if "--html" in words else str
        assert "make(4" in read(harness.peakline("report", *words, usual.folder).stdout)
        for run in ([bare.folder], ["--no-source", usual.folder]):
            assert "make(4" not in read(harness.peakline("report", *words, *run).stdout)
    page = harness.peakline("view", "--no-source", "-o", "-", usual.folder).stdout
    assert "make(4" not in page_text(page)
    assert "first (line 7) is not used" in page_text(page)

    sent = harness.report(shutil.copytree(bare.folder, harness.folder / "sent"))
    harness.write("program.c", "int main(void) {}")
    for report in (sent, harness.report(bare.folder)):
        assert "saved without source" in report.notes
        assert (report.space["peak_bytes"], report.space["at_peak"][0]["name"]) == (8 * MIB, None)


def test_a_recording_can_be_without_source(harness):
    source = """
        import peakline
        with peakline.record("bare", source=False), peakline.record("usual") as run:
            held = bytearray(1 << 20)  # A remark of mine.
        print(run.html(source=False))
    """
    page = harness.execute(sys.executable, harness.write("program.py", source)).stdout
    assert "remark of mine" in everything_in(harness.folder / "usual")
    assert "remark of mine" not in everything_in(harness.folder / "bare") + page_text(page)


def test_a_file_that_never_ran_is_not_carried_and_still_keeps_advice_safe(harness, torch_cache):
    harness.write(
        "later.py",
        """
        import __main__
        VAULT_CODE = "hush1"  # hush2
        def hush3(hush4=123456789):
            print(f"hush5 {__main__.wanted.shape}", hush4)
        """,
    )
    harness.write("settings.py", "PASSWORD = 'hush6'\n")
    harness.write("helpers.py", "def unused():\n    return 'This one ran.'\n")
    source = """
        import sys, torch
        import helpers, settings
        wanted = torch.ones(1 << 21)
        wanted.sum()
        torch.ones(1 << 22).sum()
        if "--later" in sys.argv:
            import later
    """
    options = {"env": torch_settings(torch_cache)}
    report = harness.profile(harness.write("program.py", source), **options)
    carried = everything_in(report.folder)
    assert not re.search("hush|VAULT_CODE|123456789", carried)
    assert "This one ran." in carried
    assert "hush" not in harness.peakline("report", "--source", "later.py", report.folder).stdout

    def plan_of(run):
        sent = harness.report(shutil.copytree(run.folder, f"{run.folder}-sent"))
        return " ".join(finding["advice"] for finding in sent.planned)

    assert "del wanted" not in plan_of(report)
    harness.write("later.py", "def show():\n    print('nothing of yours')\n")
    assert "del wanted" in plan_of(harness.profile("program.py", **options))


def test_a_file_that_never_ran_keeps_advice_for_buffers_safe_too(harness):
    source = """
        import sys
        first = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4 * MIB)
        cl.enqueue_copy(queue, first, host)
        cl.enqueue_copy(queue, host, first)
        second = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4 * MIB)
        cl.enqueue_copy(queue, second, host)
        cl.enqueue_copy(queue, host, second)
        if "--later" in sys.argv:
            import later
            later.show()
    """
    harness.write("later.py", "import __main__\ndef show():\n    print(__main__.first, 'hush')\n")
    report = harness.pyopencl(source)
    assert "hush" not in everything_in(report.folder)
    assert report.planned == []
    harness.write("later.py", "def show():\n    print('hush')\n")
    assert [finding["name"] for finding in harness.pyopencl(source).planned] == ["first"]


def test_json_escapes_what_would_turn_or_hide_text(harness):
    word = "a\u202eb\u2066c\u2028d\U000e0041e\u200cf"
    printed = harness.peakline("report", "--json", harness.profile("true", word).folder).stdout
    assert json.loads(printed)["command"][1] == word
    assert "a\\u202eb\\u2066c\\u2028d\\udb40\\udc41e\u200cf" in printed
