"""`report --patch`: what it prints, when it refuses, and where else the diff is shown."""

import html
import re
import sys

import pytest

from support.harness import MIB, PYTHON_PRELUDE
from support.patches import patched

SPARE = """\
    cl_mem spare = make(2 * MIB);
    cl_mem a = make(MIB);
    touch(a);
    finish();
    release(a);
    release(spare);"""
SPARE_DIFF = """\
--- a/program.c
+++ b/program.c
@@ -2,11 +2,9 @@
 \n int main(void) {
     start();
-    cl_mem spare = make(2 * MIB);
     cl_mem a = make(MIB);
     touch(a);
     finish();
     release(a);
-    release(spare);
     return 0;
 }
"""
SECRET = "hf_" + "aB3dE5gH7j" * 4


def patch(harness, report, *options, **others):
    result = harness.peakline("report", "--patch", *options, report.folder, **others)
    return result.returncode, result.stdout, result.stderr


def test_every_form_has_the_same_diff_and_no_file_is_written(harness):
    report = harness.c(SPARE)
    before = (harness.folder / "program.c").stat().st_mtime_ns
    assert patch(harness, report) == (0, SPARE_DIFF, "")
    assert (harness.folder / "program.c").stat().st_mtime_ns == before
    assert (report["patch"], report["unpatched"]) == (SPARE_DIFF, [])
    assert "peakline report --patch | patch -p1" in report.result.stderr

    def shown(*options):
        return harness.peakline("report", *options, report.folder).stdout

    assert f"```diff\n{SPARE_DIFF}```" in shown("--markdown")
    lines = re.search("<pre .*?>(.*?)</pre>", shown("--html", "-"), re.DOTALL)[1]
    assert html.unescape(re.sub("<.*?>", "", lines)) == SPARE_DIFF
    for form in (["--markdown"], ["--html", "-"], ["--json"]):
        assert "touch(a)" not in shown("--no-source", *form)

    for options, complaint in (
        (["--json"], "choose one"),
        (["--no-source"], "cannot have --no-source"),
        (["--pick", "plan,all"], "not `all`"),
        (["--pick", "plan,"], "not ``"),
        (["--pick", "99"], "there is no finding 99"),
    ):
        status, diff, said = patch(harness, report, *options)
        assert (status, diff, complaint in said) == (2, "", True), said
    assert "needs --patch" in harness.peakline("report", "--pick", "0", report.folder).stderr


def test_an_empty_plan_gives_an_empty_diff_and_says_so(harness):
    report = harness.c("cl_mem a = make(MIB);\ntouch(a);\nfinish();\nrelease(a);")
    status, diff, said = patch(harness, report)
    assert (status, diff, report["patch"]) == (0, "", None)
    assert said == "peakline: the patch is empty, since the plan is\n"
    assert "--patch" not in report.result.stderr


def test_a_file_that_has_changed_gets_no_diff_but_one_that_is_elsewhere_does(harness):
    report = harness.c(SPARE)
    source = harness.folder / "program.c"
    source.write_text(source.read_text() + "/* A later thought. */\n")
    status, diff, said = patch(harness, report)
    assert (status, diff) == (2, "")
    assert "program.c has changed since the run" in said
    source.unlink()
    assert patch(harness, report) == (0, SPARE_DIFF, "")


def test_a_run_without_source_has_a_patch_only_while_its_files_are_unchanged(harness):
    report = harness.profile(harness.build(SPARE), options=["--no-source"])
    assert (report["patch"], patch(harness, report)) == (None, (0, SPARE_DIFF, ""))
    (harness.folder / "program.c").write_text("")
    status, diff, said = patch(harness, report)
    assert (status != 0 or "without source" in said, diff) == (True, ""), said


def test_a_file_outside_the_working_directory_is_patched_from_a_folder_that_holds_it(harness):
    build = harness.folder / "build"
    build.mkdir()
    report = harness.profile(harness.build(SPARE), cwd=build)
    status, diff, said = patch(harness, report, cwd=build)
    assert (status, diff, "lies outside" in said) == (1, "", True)
    status, diff, said = patch(harness, report)
    assert (status, diff, f"this patch is for {harness.folder}" in said) == (0, SPARE_DIFF, True)


def test_no_line_with_a_secret_is_in_a_diff_and_an_edit_to_one_is_named(harness):
    report = harness.c(f"""
        const char *token = "{SECRET}";
        cl_mem spare = make(2 * MIB);
        cl_mem other = make(4 * MIB); // {SECRET}
        cl_mem a = make(MIB);
        touch(a);
        finish();
        release(a);
        release(other);
        release(spare);
        puts(token + 3);""")
    status, diff, said = patch(harness, report)
    assert status == 1
    assert "other is never used" in said
    assert "secret" in said
    assert not re.search("hf_|###", diff + said)
    (left_out,) = report["unpatched"]
    assert report["findings"][left_out["finding"]]["name"] == "other"
    assert "To make 1 of the plan's 2 changes" in report.result.stderr
    text = patched(harness, report, may_leave_out=True)[harness.folder / "program.c"]
    assert ("spare" in text, text.count("other"), text.count(SECRET)) == (False, 2, 2)


@pytest.mark.parametrize("head", [b"\xef\xbb\xbf# caf\xc3\xa9\n", b"# coding: latin-1\n"])
def test_encoding_line_ends_and_comments_are_kept(harness, head):
    comment = " # café".encode("latin-1" if b"latin" in head else "utf-8")
    spare = b"spare = cla.empty(queue, MIB, np.float32)\n"
    lines = [head, PYTHON_PRELUDE.encode(), spare, b"a = cla.to_device(queue, host)", comment]
    lines.append(b"\nprint(a.get()[0])")
    script = harness.folder / "my program.py"
    script.write_bytes(b"".join(lines).replace(b"\n", b"\r\n"))
    report = harness.profile(sys.executable, script)
    diff = patch(harness, report, text=False)[1]
    assert harness.execute("patch", "-p1", input=diff, text=False).returncode == 0
    assert script.read_bytes() == b"".join(lines).replace(spare, b"").replace(b"\n", b"\r\n")


RANKED = """
    int rank = atoi(getenv("SLURM_PROCID"));
    cl_mem everywhere = make(MIB);
    cl_mem a = make(MIB);
    if (rank == 0) {
        cl_mem first = make(2 * MIB);
        touch(a);
        release(first);
    } else {
        cl_mem others = make(4 * MIB);
        touch(a);
        release(others);
    }
    finish();
    release(a);
    release(everywhere);"""


def test_the_ranks_of_a_job_have_one_patch(harness):
    program, job = harness.build(RANKED), harness.folder / "job"
    for rank in range(3):
        own = {
            "SLURM_PROCID": str(rank),
            "SLURM_STEP_NUM_TASKS": "3",
            "SLURM_JOB_ID": "7",
        }
        assert harness.peakline("run", "-o", job, program, env=own).returncode == 0

    def removed(*options):
        result = harness.peakline("report", "--patch", *options, job)
        assert (result.returncode, result.stderr) == (0, "")
        return re.findall(r"^- +cl_mem (\w+)", result.stdout, re.MULTILINE)

    assert removed() == ["everywhere", "first", "others"]
    assert removed("--rank", "0") == ["everywhere", "first"]


def test_processes_that_would_release_one_buffer_at_different_lines_do_so_once(harness):
    program = harness.build("""
        int longer = getenv("LONGER") != NULL;
        cl_mem a = make(4 * MIB);
        touch(a);
        finish();
        cl_mem b = make(longer ? KIB : 2 * MIB);
        touch(b);
        finish();
        release(b);
        cl_mem c = make(longer ? 2 * MIB : KIB);
        touch(c);
        finish();
        release(c);
        release(a);""")
    report = harness.profile("sh", "-c", f"{program}; LONGER=1 {program}")
    assert [step["peak_bytes_after"] for step in report["plan"]] == [4 * MIB] * 2
    text = patched(harness, report, may_leave_out=True)[harness.folder / "program.c"]
    assert text.count("release(a);") == 1
    assert text.index("release(a);") < text.index("cl_mem c")
