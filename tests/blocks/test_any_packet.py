"""Whatever a valid packet holds, every view of it is one that Slack takes and a reviewer can trust."""

import json
import re
from dataclasses import replace
from itertools import count, product

from hypothesis import HealthCheck, example, given, settings

from asklater.blocks import modals, replies, review_all
from asklater.blocks.card import card, decided_line
from asklater.blocks.digest import bulk_button, is_for_bulk
from asklater.blocks.frame import LEAST_ROOM, ROOM, Frame, Origin, Surface
from asklater.blocks.group import confirmation
from asklater.blocks.modals import whole_packet
from asklater.blocks.posts import draw_post
from asklater.blocks.queue import home, queue_page
from asklater.bot.controls import MENU, draw_edit, draw_hand_over, draw_reject, draw_write_in
from asklater.domain.answers import Result, Verdict
from asklater.domain.config import Reviewing
from asklater.domain.decision import Decision
from asklater.domain.groups import gathered
from asklater.domain.posts import Kind, Post, QueuePage, ReportLine, Topic, Waiting
from asklater.domain.reasons import Reason
from asklater.domain.record import Edit, Held, Referral
from asklater.domain.status import Outcome, Source
from asklater.domain.text import as_written, prose, visible, without_colours
from asklater.sandbox import controls, problems, text_of, view_problems
from asklater.sandbox.reading import nodes
from asklater.service.notify.digests import REPORT_LINES
from tests.blocks.hostile import CONFIG, NOW, REVIEWERS, TAINT, packets, record_of, texts
from tests.support.packets import packet

FRAME = Frame(CONFIG, NOW, MENU)
UPDATE_TEXT_BYTES = 4000
OWN_MARKUP = re.compile(rf"<@({'|'.join(REVIEWERS)})>|<!date\^[^<>]*>|&(amp|lt|gt);")


def calling(params, **changes):
    return packet(action={"tool": "edit_file", "params": params, "option_key": "a"}, **changes)


# Each DEL is spelled out in six characters, so these fill more than one modal.
LONG_PARAMS = calling({"body": "\x7f" * 64_000})
LONG_GROUNDS = calling({"path": "a.py"}, blast_radius="\x7f" * 64_000)


def any_packet(test):
    """With any text that a reviewer can type."""
    test = given(packets(), texts(3000))(test)
    test = example(LONG_PARAMS, "\x7f" * 3000)(example(LONG_GROUNDS, "😀" * 3000)(test))
    return settings(max_examples=12, suppress_health_check=list(HealthCheck))(test)


def copy_of(record, seq):
    return replace(record, seq=seq, question=replace(record.question), review=replace(record.review))


def settled(record):
    """A copy that a person decided, and one that timed out."""
    chosen, expired = copy_of(record, 101), copy_of(record, 102)
    chosen.resolve(Decision(Outcome.OPTION, Source.HUMAN, Reason.OTHER, "a", tuple(REVIEWERS)), NOW)
    expired.resolve(record.on_silence, NOW)
    return [chosen, expired]


def give_an_edit(view, typed):
    view.edited_params = tuple(view.params)[:8]
    params = view.params | dict.fromkeys(view.edited_params, typed)
    view.review.edit = Edit(params, tuple(view.packet.dependent_steps or ()), REVIEWERS[0], 1)


def answered(record, typed):
    """Copies that a person edited, rejected and answered in writing."""
    answers = [
        (Outcome.OPTION, "a", {}),
        (Outcome.REJECTED, None, {"reason_class": "other", "note": typed}),
        (Outcome.WRITE_IN, None, {"note": typed}),
    ]
    copies = [copy_of(record, seq) for seq in (103, 104, 105)]
    give_an_edit(copies[0], typed)
    for copy, (outcome, key, details) in zip(copies, answers, strict=True):
        copy.resolve(
            Decision(outcome, Source.HUMAN, Reason.OTHER, key, tuple(REVIEWERS), **details),
            NOW,
            as_edited=True,
        )
    return copies


def post_of(kind, cards, lines=(), note=""):
    report = {"counts": dict.fromkeys(Topic, 10_000) if lines else {}, "aborted": len(lines)}
    facts = {
        "cards": len(cards),
        "catch_up": True,
        "flooding": [],
    }
    facts |= {"to": REVIEWERS[0], "by": REVIEWERS[1], "note": note, "maker": REVIEWERS[0]}
    facts |= {"pause": note, "reason": note}
    return Post(
        kind,
        "default",
        cards,
        facts | {"report": report},
        list(lines),
        left=1,
        in_thread=90,
        waiting=Waiting(10_000, 1, 1, NOW),
        listed=cards * 12,
    )


def check_text_stays_text(blocks):
    for node in nodes(blocks):
        assert node.get("type") not in ("link", "user", "usergroup", "broadcast")
        if node.get("type") == "mrkdwn":
            assert node["verbatim"] and TAINT not in node["text"]
            assert not re.search("[<>&@]", OWN_MARKUP.sub("", node["text"]))


def check_buttons(record, blocks, passed=()):
    """Returns whether the view can approve the action. `passed` is the page that leads to it."""
    options, action = record.packet.options, record.packet.action
    buttons = [each for each in controls(blocks) if each.get("value", "").startswith(f"{record.seq}.")]
    buttons = [each for each in buttons if not each["action_id"].startswith(("bulk:", "review:"))]
    if not buttons or not record.waiting:
        assert not any(each["action_id"].startswith("choose:") for each in buttons)
        return False
    assert len({each["text"]["text"][:24] for each in buttons[: len(options)]}) == len(options)
    assert [each["action_id"] for each in buttons[1 : len(options)]] == [
        f"choose:{index}" for index in range(1, len(options))
    ]
    approves = any(each["action_id"] == "choose:0" for each in buttons)
    if action and approves:
        shown = "".join(node["text"] for node in nodes([*passed, *blocks]) if node.get("type") == "text")
        for value in leaves(action.params):
            values = [value, without_colours(value)] if isinstance(value, str) else [value]
            forms = [json.dumps(each, ensure_ascii=False) for each in values] + list(map(str, values))
            # Spacing aside, since a long list gets a line for each item.
            assert any(
                "".join(spell(form).split()) in "".join(shown.split())
                for form in forms
                for spell in (visible, as_written)
            )
    assert approves or action
    return approves


def leaves(value):
    """Every name and plain value, since a nested one may be drawn as a table."""
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [leaf for each in parts for leaf in leaves(each)]
    return [value]


def check_message(record, drawing):
    assert problems(drawing.blocks) == []
    assert 0 < len(drawing.text.encode()) <= UPDATE_TEXT_BYTES
    assert not re.search("[<>&@]", OWN_MARKUP.sub("", drawing.text))
    check_text_stays_text(drawing.blocks)
    check_buttons(record, drawing.blocks)


def check_view(view):
    assert view_problems(view | {"private_metadata": "x" * 3000}) == []
    check_text_stays_text(view["blocks"])


def modal_pages(record):
    for page in count():
        yield (view := whole_packet(record, FRAME, page))
        if not any(text_of(each) == "Next" for each in controls(view["blocks"])):
            return


@any_packet
def test_a_card_fits_every_kind_of_post(data, typed):
    record = record_of(data)
    voted = copy_of(record, 2)
    voted.review.votes = dict(zip(REVIEWERS, "ab", strict=True))
    cards = [record, *settled(record), voted]
    # The other kinds differ from a page only by their heading.
    every_way = product((Kind.DIGEST, Kind.PAGE), (ROOM, LEAST_ROOM), (True, False))
    with_cards = ((kind, ROOM, False) for kind in Kind if kind is not Kind.SPRINT)
    for kind, room, first_time in dict.fromkeys([*every_way, *with_cards]):
        frame = replace(FRAME, room=room, quiet=first_time)
        drawing = draw_post(post_of(kind, cards, note=typed), frame, first_time=first_time)
        check_message(record, drawing)
        # Otherwise the card would move from one page to the next for ever.
        assert drawing.shown or kind == Kind.DIGEST
    plain = card(record, replace(FRAME, plain=[record.seq]))
    assert problems(plain) == []
    check_text_stays_text(plain)


@any_packet
def test_a_settled_packet_fits_its_line_and_the_report(data, typed):
    record = record_of(data)
    chosen, expired = settled(record)
    note = {"raised_by": data["raised_by"], "decision": data["question"], "reason": data["blast_radius"]}
    for line in (ReportLine(Topic.NEVER_SHOWN, expired, {}), ReportLine(Topic.NOTE, None, note)):
        post = post_of(Kind.DIGEST, [record], [line] * REPORT_LINES)
        for room in (ROOM, LEAST_ROOM):
            check_message(record, draw_post(post, replace(FRAME, room=room), first_time=False))
    kinds = [chosen, expired, *answered(record, typed)]
    lines = [replace(each, seq=seq) for seq, each in enumerate(kinds * 6, 1)]
    check_message(chosen, draw_post(post_of(Kind.PAGE, lines), FRAME, first_time=False))
    for each in kinds:
        check_message(each, replies.explain([Result(Verdict.ALREADY_DECIDED, each)], FRAME))


@any_packet
def test_a_packet_fits_the_private_replies_and_every_page_of_its_modal(data, typed):
    record = record_of(data)
    chosen, _ = settled(record)
    frame = replace(FRAME, origin=Origin(Surface.QUEUE))
    waiting = [replace(record, seq=seq) for seq in range(1, 7)]
    check_message(record, queue_page(QueuePage(waiting, 5, 10_000), frame, decided_line(chosen, frame)))
    for each in (record, chosen):
        check_message(each, replies.one_packet(each, frame))
        views = list(modal_pages(each))
        for view in views:
            check_view(view)
        approves = [check_buttons(each, view["blocks"], views[0]["blocks"]) for view in views]
        # No dead end: some page can approve, or the modal says what can.
        assert any(approves) or not each.pending or "asklater decide" in text_of(views[0])


@any_packet
def test_a_packet_fits_its_forms_and_home(data, typed):
    record = record_of(data)
    recent = [*settled(record), *answered(record, typed)]
    for draw in (draw_reject, draw_write_in, draw_hand_over):
        check_view(draw(record))
    edited = copy_of(replace(record, risk=replace(record.risk, approvals=2)), 2)
    give_an_edit(edited, typed)
    edited.review.assignee = REVIEWERS[1]
    for each in (record, edited) if record.question.tool else ():
        check_view(view := draw_edit(each))
        assert "submit" in view or "Reject…" in text_of(view)
    check_view(whole_packet(recent[2], FRAME))

    explanation = replies.explain([Result(Verdict.ALREADY_DECIDED, recent[2])], FRAME).blocks
    for inputs in (1, 98):
        check_view(late := modals.nothing_changed(explanation, [typed] * inputs))
        boxes = [node for node in nodes(late["blocks"]) if node.get("type") == "rich_text_preformatted"]
        kept = "".join(span["text"] for box in boxes for span in box["elements"])
        assert kept == prose(typed) * inputs or kept.endswith("no room here for the rest.)")
        assert not controls(late["blocks"])

    frame = replace(FRAME, origin=Origin(Surface.HOME))
    waiting = [record, edited, *(replace(record, seq=seq) for seq in (3, 4, 5))]
    check_view(view := home(queue_page(QueuePage(waiting, 5, 10_000), frame).blocks, recent, frame))
    check_buttons(record, view["blocks"])


@any_packet
def test_a_packet_fits_review_all_alone_held_and_in_the_largest_group(data, typed):
    record = record_of(data)
    held = copy_of(record, 2)
    held.review.held = Held(
        Decision(Outcome.WRITE_IN, Source.HUMAN, Reason.OTHER, by=(REVIEWERS[0],), note=typed),
        False,
        NOW,
        NOW,
    )
    handed = copy_of(record, 3)
    handed.review.assignee, handed.review.referral = REVIEWERS[1], Referral(None, typed)
    frame = replace(FRAME, origin=Origin(Surface.REVIEW))
    receipt = decided_line(held, FRAME)
    for each in (record, held, handed):
        check_view(view := review_all.one_card([each], 1, 100, receipt, frame))
        check_buttons(each, view["blocks"])
    passed = [copy_of(held, seq) for seq in range(10**9, 10**9 + 100)]
    check_view(review_all.the_end(passed, REVIEWERS[0], 100, 0, receipt, frame))

    config = CONFIG.model_copy(update={"review": Reviewing(group_alike=True)})
    [group, *_] = gathered([copy_of(record, seq) for seq in range(10, 40)], config)
    if group[1:]:
        check_view(confirmation(group, 0))
        check_view(review_all.one_card(group, 1, 100, receipt, frame))
        for room in (ROOM, LEAST_ROOM):
            drawing = draw_post(
                post_of(Kind.PAGE, group), replace(FRAME, config=config, room=room), first_time=True
            )
            assert (problems(drawing.blocks), drawing.shown) == ([], group)
            check_text_stays_text(drawing.blocks)


def test_the_bulk_dialog_names_its_choices_and_covers_just_the_cards_marked_routine():
    options = [{"key": key, "description": key * 200, "consequence": ""} for key in "ab"]
    advice = {"option_key": "a", "confidence": "high", "reason": ""}
    short, long = (calling({"p": "x" * n}, options=options, recommendation=advice) for n in (1, 9000))
    cards = [record_of(long), *(record_of(short, seq) for seq in range(2, 16))]
    assert ["Routine" in text_of(card(each, replace(FRAME, in_bulk=is_for_bulk))) for each in cards] == [
        False
    ] + [True] * 14
    [accept] = controls(bulk_button(cards, FRAME))
    dialog = accept["confirm"]["text"]["text"]
    assert "on 14 cards" in dialog and dialog.count("“aaaa") == 4
    assert dialog.endswith("and 10 more. Each can be undone, and its agent is confident.")


def test_a_view_approves_only_with_all_the_parameters_on_it_or_on_its_first_page():
    def approving(data):
        record = record_of(data)
        views = [card(record, FRAME), *(view["blocks"] for view in modal_pages(record))]
        return [check_buttons(record, blocks, views[1] if n else ()) for n, blocks in enumerate(views)]

    assert approving(calling({"path": "a.py"})) == [True, True]
    assert approving(calling({"body": f"{TAINT} word" * 2000})) == [False, True]
    assert approving(LONG_GROUNDS) == [True] * 5
    assert approving(LONG_PARAMS) == [False] * 4
