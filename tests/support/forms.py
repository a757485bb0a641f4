"""Holds the text, the Markdown and the page against a run's JSON."""

import html
import re
from pathlib import Path

NO_CHANGE = "No safe change was found"


def size(count):
    """As the reports print it."""
    unit = max(0, (count.bit_length() - 1) // 10)
    return f"{count / 1024**unit:.1f} {' KMGTP'[unit]}iB" if unit else f"{count} B"


def printed(harness, folder, *options):
    """A form's words alone, without its markup and its line breaks."""
    result = harness.peakline("report", *options, folder)
    assert result.returncode == 0, result.stderr
    text = result.stdout
    if "--html" in options:
        text = html.unescape(re.sub(r"<[^>]*>", " ", text[text.index("<main>") :]))
    elif "--markdown" in options:
        text = re.sub(r"\\(.)", r"\1", text)
    return " ".join(text.split())


def every_form(harness, folder, *reading):
    return [
        printed(harness, folder, *reading, *options)
        for options in (["--all"], ["--markdown", "--all"], ["--html", "-"])
    ]


def assert_says_in_order(text, phrases):
    at = 0
    for phrase in phrases:
        assert phrase in text[at:], (phrase, text)
        at = text.index(phrase, at) + len(phrase)


def edit_phrases(finding):
    """Its line and its first sentence. The text puts the rest in footnotes."""
    place = finding["change_at"]
    yield f"{Path(place['file']).name}:{place['line']}" if place["file"] else ""
    yield re.split(r"\.(?: |$)", finding["advice"])[0]


def advice_phrases(report, space):
    """What every form has to say of a space, in the order in which it has to be said."""
    for step in report["plan"] + report["checks"]:
        if (step["space"], step["pid"]) == (space["name"], space["pid"]):
            for index in step["findings"]:
                yield from edit_phrases(report["findings"][index])
    for suggestion in space["suggestions"]:
        for index in suggestion["findings"]:
            yield from edit_phrases(report["findings"][index])
        if suggestion["remedy"] == "checkpoint":
            yield re.split(r"\.(?: |$)", suggestion["advice"].split(" around ")[1])[0]
    for edit in report["withheld"]:
        if (edit["space"], edit["pid"]) == (space["name"], space["pid"]):
            yield f"{Path(edit['at']['file']).name}:{edit['at']['line']}"
            yield edit["reason"].split(",")[0][:30]
    yield space["verdict"]["text"]


def assert_forms_agree(harness, report, *reading):
    """Returns the spaces that were compared, which are all that were ever filled."""
    spaces = [space for space in report["spaces"] if "verdict" in space and space["peak_bytes"]]
    peaks = [step["peak_bytes_after"] for step in report["plan"] + report["checks"]]
    peaks += [
        suggestion["peak_bytes_after"]
        for space in spaces
        for suggestion in space["suggestions"]
        if suggestion["remedy"] != "pool"
    ]
    advises = any(
        space["suggestions"] or space["verdict"]["kind"] in ("plan", "check", "advice")
        for space in spaces
    )
    for text in every_form(harness, report.folder, *reading):
        for space in spaces:
            assert_says_in_order(text, advice_phrases(report, space))
        for peak in peaks:
            assert size(peak) in text or " less" in text, (peak, text)
        assert not (advises and NO_CHANGE in text)
    assert not (advises and NO_CHANGE in printed(harness, report.folder, *reading))
    return spaces
