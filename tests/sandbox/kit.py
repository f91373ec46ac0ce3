"""Shorthand for Block Kit."""


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, **more):
    return {"type": "section", "text": {"type": "mrkdwn", "text": text, **more}}


def button(label="Go", action_id="go", **more):
    return {"type": "button", "text": plain(label), "action_id": action_id, **more}


def actions(*elements, **more):
    return {"type": "actions", "elements": list(elements), **more}


def options(*values):
    return [{"text": plain(value.title()), "value": value} for value in values]


def menu(*values):
    return {"type": "overflow", "action_id": "more", "options": options(*values)}


def field(id, type="plain_text_input", optional=False, **more):
    element = {"type": type, "action_id": "value", **more}
    return {
        "type": "input",
        "block_id": id,
        "label": plain(id.title()),
        "element": element,
        "optional": optional,
    }


def rich(*elements):
    return {"type": "rich_text", "elements": [{"type": "rich_text_section", "elements": list(elements)}]}


def modal(*blocks, title="Edit"):
    return {
        "type": "modal",
        "callback_id": "form",
        "title": plain(title),
        "submit": plain("Save"),
        "blocks": list(blocks),
    }
