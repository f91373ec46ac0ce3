"""Where the secrets in a text are.

A mask must never hide what a call does. So a secret is one word, free of whatever a shell would act on,
and not where a command could stand. Only a quoted string that nothing will run is hidden whole.
Every pattern starts at a word's edge or has a bounded reach, which keeps the time linear.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

Span = tuple[int, int]

# As their issuers document them: GitHub, GitLab, Stripe, OpenAI, Anthropic, Slack, Google, npm and others.
_PREFIXES = (
    *("gh[pousr]_", "github_pat_", "gl(?:pat|dt|rt|ptt|cbt|oas|sa|c)[-_]", "[sr]k_(?:live|test|prod)_"),
    *("whsec_", "sk-", "xox[a-z][-.]", "xapp-", "AIza", r"ya29\.", "GOCSPX-", "npm_", "pypi-", "hf_", "gsk_"),
    *("xai-", "pplx-", "r8_", "do[opr]_v1_", "dckr_pat_", "shp(?:at|ca|pa|ss)_", r"SG\.", r"hv[sbr]\."),
    *("lin_api_", "ntn_", "sbp_", "sb_secret_", "sntry[su]_", "tskey-", "pul-", "PMAK-", "dapi"),
    *(r"dp\.(?:pt|st|sa|ct)\.", "pscale_(?:tkn|pw|oauth)_", "rubygems_", "AGE-SECRET-KEY-", "ATATT", "NRAK-"),
    *("lsv2_", "nvapi-", "sq0(?:atp|csp)-", "xkeysib-", "figd_", "fo1_", "ops_", "asklater_[\\w.-]{1,64}_"),
)
_EDGE = r"(?:(?<![A-Za-z0-9_])|(?<=\\[nrt]))"
_ISSUED = re.compile(rf"{_EDGE}(?:{'|'.join(_PREFIXES)})([\w-]{{16,}}+(?:\.[\w-]{{16,}}+)*+=*)", re.ASCII)
# Most other issuers also put a short name before a long random part. Ids are shorter, or in one letter case.
_ISSUED_BY_OTHERS = re.compile(
    r"(?<![\w/.+-])[a-z][a-z0-9]{1,11}_(?:[a-z0-9]{1,8}_)?([A-Za-z0-9]{32,}+)(?![\w/+-])", re.ASCII
)
_IDS = ("cs_", "call_", "fc_", "msg_", "req_", "resp_", "toolu_")
_SHAPED = re.compile(
    rf"{_EDGE}((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{{16}}\b|(?<!-)eyJ[\w-]{{8,}}+\.[\w-]{{8,}}+\.[\w-]*+)"
    r"|hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]{20,})"
    r"|discord(?:app)?\.com/api/webhooks/\d{1,25}/([\w-]{20,})"
    r"|(?:(?<=/bot)|(?<![\w-]))\d{8,10}:(AA[\w-]{33})"
    r"|://((?=[a-z]*+\d)[A-Za-z0-9]{32,}+)@"
    r"|[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{20,})",
    re.ASCII,
)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(.*?)(-----END|\Z)", re.DOTALL
)
_HEX = re.compile(r"[0-9a-f]{24,}")
_BASE64 = re.compile(r"\\[nr]|([A-Za-z0-9+/=]{4,})")

_WORD = r"""(?:[^\s'"`;|&<>(){}\\$•]|\$(?![({]))++"""
_A_WORD = re.compile(_WORD)
_URL_PASSWORD = re.compile(
    r"://[^\s/?#:]*+:(?=[^\s/?#@]*+@)(?!\$)"
    r"([\w.~+=%!*^:,$@-]{1,500}(?:&[\w.~+=%!*^:,-]{1,500})?(?=@)|[\w.~+=%!*^:,-]+)"
)
_COOKIES = re.compile(r"(?i)\bcookie: ((?:[\w.-]++=[\w.%+/=-]*+(?:; )?)++)")
_COOKIE = re.compile(r"=([\w.%+/=-]{16,})")
# After a bare `=`, the next word but one would be a command.
_SCHEME = re.compile(
    r"""(?i)(authorization\\?["']?(?:: *\\?["']?|= *\\?["'])(?:basic|bearer|token|api-?key)"""
    r"""|(?<!=)\bbearer) +"""
)
_SAME_COMMAND = r"(?:[^\n;|&]|(?<=\\)\n){0,300}?"
_PASSWORD_OPTION = re.compile(
    rf"\b(?:curl\b{_SAME_COMMAND}\s(?:-u ?|--user[ =])[\"']?[^\s:\"']{{0,100}}:"
    rf"|(?:mysql\w{{0,8}}|mariadb)\b{_SAME_COMMAND}\s-p"
    rf"|(?:sshpass|(?:docker|podman|az) login)\b{_SAME_COMMAND}\s-p ?"
    rf"|(?:redis|valkey)-cli\b{_SAME_COMMAND}\s-a "
    r"|(?i:identified by) )"
)
# As in `password=`, `"password": ` and `--password `. After `password= `, a shell reads a command.
_NAMED = re.compile(
    r"""(?<![\w.$-])([\w.-]++)(?:\\?["']?\]?(=(?!=)|:(?![:=/]) *+| ++:?= ++)|( ++(?:is +)?))"""
)
# As in `'password' => `, `<password>`, `password: str = `, `define('PASSWORD', ` and Kubernetes's `value: `.
_NAMED_IN_CODE = re.compile(
    r"""(?<![\w.$-])([\w.-]++)(?:["']? *+=> *+|>(?=[^\s<>]{1,500}</)|: \w{1,20} = (?=["'])"""
    r"""|(?<=[A-Z])["'], ?(?=["'](?![A-Z_]++["']))|["']?\r?\n[ \t+-]*+value: ++)"""
)
_BEING_SET = re.compile(r"\bset (?:\S*:)?\Z")
_SECRET_NAME = re.compile(
    r"(?:password|passwd|passphrase|secret|token|api_?key|(?:^|_)(?:credentials?|authorization|cookie)|_pass|_pwd"
    r"|(?:secret|private|access|signing|encryption|master|account|routing|license|auth)_?key(?:_base)?"
    r"|(?:secret|password|token)_(?:value|string))(?:_?\d)?$"
)
# These name a place in a list, or a piece of a model's text.
_HARMLESS_NAME = re.compile(
    r"(?:page|next|continuation|pagination|sync|idempotency|eos|bos|pad|stop)_?token$|^(?:no|ask|skip)_"
)
_CODE = re.compile(
    r"(?i:none|null|nil|undefined|str|string|int|bool|bytes|any|await|new|read|write|required)"
    r"|[A-Za-z_]+(?:\.[A-Za-z_]+)+|\w+\[.*"
)
_LEADS_ITS_LINE = re.compile(r"""(?:\A|[\n{,])[\s+"'#-]*(?:(?:export|const|let|var) )?\Z""")
_ENDS_ITS_LINE = re.compile(r"[ \t,;]*(?:[\r\n#}]|\Z)")

_WRAPPERS = "sudo|doas|env|exec|xargs|nohup|nice|time|timeout|watch|command|eval|then|do|else"
_BEFORE_A_COMMAND = re.compile(
    rf"(?:\A|[;|&(`\n]|\b(?:{_WRAPPERS})(?: ++-\S++(?: ++[^\s-]\S*+)?)*| -c| -exec)[ \t\"']*+\Z"
)
_RUNS_TEXT = re.compile(
    r"\b(?:eval|exec|source|ssh|su|xargs|watch|trap|alias|(?:ba|z|da|k|fi)?sh)\b(?<!\.sh)"
)
_ASSIGNS = re.compile(r"(?:\A|(?<!\\)[;\n]|&&) *+(?:export )?(?:\w++=\w*+ )*+\w++=['\"]\Z")
_HAS_OPTIONS_OR_STEPS = re.compile(r" --?[a-z]|[;&|] ")
_EXPANDED = re.compile(r"\$\{?(\w+)")
_QUOTED = re.compile(r"""\\.|\$'|`|'[^'\n]*+'|"(?:[^"\\\n`$]|\\.|\$(?![({]))*+"|["']""", re.DOTALL)
_REACH = 120  # how far back a command's start is looked for


def names_a_secret(name: str) -> bool:
    return _ends_like_a_secret(name[-60:])  # cut first, so that the cache stays small


@lru_cache(maxsize=4096)
def _ends_like_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\s.-]", "_", name).lower()
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def is_listed(name: str, globs: Sequence[str]) -> bool:
    """Whether the operator's `mask` has this name."""
    spellings = {name, name.replace("-", "_"), name.rpartition(".")[2]} if globs else ()
    return any(fnmatchcase(each.casefold(), glob.casefold()) for each in spellings for glob in globs)


def is_unlike_a_word(text: str) -> bool:
    """Whether a text is unlike a word, a path or an option, which may be a command or what it acts on."""
    if not _A_WORD.fullmatch(text) or _is_a_reference(text):
        return False
    return len(text) > 15 or any(map(str.isdigit, text))


def may_be_a_command(text: str, at: int) -> bool:
    return bool(_BEFORE_A_COMMAND.search(text, max(at - _REACH, 0), at))


def secrets_in(text: str, globs: Sequence[str] = ()) -> list[Span]:
    """Return the spans of the secrets in a text. They are in no order, and may overlap."""
    if len(text) < 6:
        return []
    return [*_by_their_shape(text), *_private_keys(text), *_Values(text).spans(globs)]


def _by_their_shape(text: str) -> Iterator[Span]:
    for match in _ISSUED.finditer(text):
        # A branch such as sk-1234-fix-the-login has no long part that mixes letters and digits or cases.
        if any(len(part) >= (12 if _is_mixed(part) else 20) for part in re.split("[_.-]", match[1])):
            yield match.span()
    for match in _ISSUED_BY_OTHERS.finditer(text):
        if _is_random(match[1]) and not match[0].startswith(_IDS):
            yield match.span()
    yield from (match.span(match.lastindex or 0) for match in _SHAPED.finditer(text))
    yield from (match.span(1) for match in _URL_PASSWORD.finditer(text))
    for header in _COOKIES.finditer(text):
        yield from (match.span(1) for match in _COOKIE.finditer(text, *header.span(1)))


def _private_keys(text: str) -> Iterator[Span]:
    """Yield the spans of private keys' Base64 alone, since anything can be put between the two marks."""
    for key in _PRIVATE_KEY.finditer(text):
        for line in _BASE64.finditer(text, *key.span(1)):
            is_last = bool(key[2]) and key.end(1) - line.end() < 5
            if line[1] and line[1] != line[1].lower() and (len(line[1]) >= 16 or is_last):
                yield line.span()


def _is_mixed(text: str) -> bool:
    return not (text.isalpha() and (text.islower() or text.istitle()))


def _is_random(text: str) -> bool:
    return len(text) >= 20 and all(re.search(kind, text) for kind in ("[a-z]", "[A-Z]", "[0-9]"))


def _is_a_reference(word: str) -> bool:
    """Whether a word is a path, an option or a variable. A key in Base64 can start with a slash too."""
    if word.startswith(("/", "./", "../", "~/")):
        return not (_is_random(word) and re.fullmatch(r"[A-Za-z0-9+/=]{40,}", word))
    return bool(re.fullmatch(r"--?[a-z-]+(?:=.*)?|\*\..*|\$(?:[A-Z\d_]+|[a-z\d_]+)|\$\d|[\W_]*", word))


def _is_code(word: str, name: str, before: str, after: str) -> bool:
    """Whether what follows a secret's name is code: a type, a call or a name. Shell `NAME=value` isn't."""
    if after == "(" or word.lower() in ("true", "false"):
        return True
    is_a_name = word == name or (names_a_secret(word) and re.fullmatch(r"[A-Za-z]+(?:_[A-Za-z]+)+", word))
    return (before != "=" or after in (",", ")")) and bool(is_a_name or _CODE.fullmatch(word))


def _is_being_set(name: re.Match[str]) -> bool:
    """Whether a name is being set, as in `aws configure set NAME VALUE`, not `kubectl delete secret NAME`."""
    return bool(_BEING_SET.search(name.string, max(name.start() - _REACH, 0), name.start()))


def _may_be_a_script(name: str, value: str) -> bool:
    """Whether a value may be a script, such as `"rotate-token": "make rotate"`.

    Only a password has several words.
    """
    is_a_password = re.fullmatch(r"(?i)\w*(?:pass\w*|pwd)|", name)
    return " " in value and bool(not is_a_password or _HAS_OPTIONS_OR_STEPS.search(value))


class _Values:
    """The values in one text that follow a secret's name."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._read_up_to = 0
        self._inert: list[Span] | None = None
        self._expanded: dict[str, bool] | None = None

    def spans(self, globs: Sequence[str]) -> Iterator[Span]:
        for at, name, is_sure in sorted(self._starts(globs), key=lambda each: each[0]):
            if at >= self._read_up_to and (span := self._value(at, name, is_sure)):
                yield span

    def _starts(self, globs: Sequence[str]) -> Iterator[tuple[int, str, bool | None]]:
        """Where a value starts, its name, and whether even a plain word there is the secret.

        None leaves that to how the line ends.
        """
        text = self._text
        yield from ((each.end(), "", each[1].lower() != "bearer") for each in _SCHEME.finditer(text))
        yield from ((each.end(), "", True) for each in _PASSWORD_OPTION.finditer(text))
        for match in _NAMED_IN_CODE.finditer(text):
            if names_a_secret(match[1]) or is_listed(match[1], globs):
                yield match.end(), match[1], True
        for match in _NAMED.finditer(text):
            name, sign, at = match[1].lstrip("-"), match[2], match.end()
            if not (names_a_secret(name) or is_listed(name, globs)):
                continue
            is_quoted = text.startswith(("'", '"', '\\"'), at)
            if sign == "=" or (sign and is_quoted):
                yield at, name, True
            elif sign:
                leads = _LEADS_ITS_LINE.search(text, max(match.start() - _REACH, 0), match.start())
                yield at, name, None if leads else False
            elif is_quoted and "pass" in name.lower():
                yield at, name, True
            elif match[1].startswith("-") or "is" in match[3] or name.isupper() or _is_being_set(match):
                yield at, name, False

    def _value(self, at: int, name: str, is_sure: bool | None) -> Span | None:
        text = self._text
        start = at + next((len(each) for each in ("'", '"', '\\"') if text.startswith(each, at)), 0)
        quoted = text[start : self._end_of_inert_string(start)] if start > at else ""
        if _may_be_a_script(name, quoted):
            quoted, is_sure = "", False
        if not (match := _A_WORD.match(text, start)):
            is_literal = is_sure and quoted[:1].isascii() and quoted[1:2].isalnum() and quoted[0] not in "{<"
            return (start, start + len(quoted)) if is_literal and self._is_expanded(name) is None else None
        word = match[0].rstrip(",.:]") if start == at else match[0]
        end = self._read_up_to = start + len(word)
        is_run = self._is_expanded(name)
        if _is_a_reference(word) or is_run or _SCHEME.match(f"authorization: {text[start : end + 1]}"):
            return (start, end) if is_run and (_is_random(word) or _HEX.fullmatch(word)) else None
        if text[at - 1] == " " and may_be_a_command(text, at) and not _is_random(word):
            return None
        if start == at and name and _is_code(word, name, text[at - 1], text[end : end + 1]):
            return None
        is_sure = bool(_ENDS_ITS_LINE.match(text, end)) if is_sure is None else is_sure
        if not (is_sure and is_run is None) and not is_unlike_a_word(word):
            return None
        if is_run is None:
            end = self._read_up_to = max(end, start + len(quoted))
        return start, end

    def _is_expanded(self, name: str) -> bool | None:
        """True if the text runs this variable, False if it only uses it, and None if it does neither."""
        if self._expanded is None:
            self._expanded = {}
            for each in _EXPANDED.finditer(self._text):
                self._expanded[each[1]] = self._expanded.get(each[1]) or may_be_a_command(
                    self._text, each.start()
                )
        return self._expanded.get(name)

    def _end_of_inert_string(self, start: int) -> int:
        if self._inert is None:
            text = self._text
            outer = list(_strings(text, 0, len(text)))
            if _RUNS_TEXT.search(text):
                self._inert = [
                    each for each in outer if _ASSIGNS.search(text, max(each[0] - _REACH, 0), each[0])
                ]
            else:
                self._inert = sorted([*outer, *(inner for each in outer for inner in _strings(text, *each))])
        nearest = (
            self._inert[bisect_right(self._inert, (start, len(self._text))) - 1] if self._inert else None
        )
        return nearest[1] if nearest and nearest[0] == start else 0


def _strings(text: str, start: int, end: int) -> Iterator[Span]:
    """What is between quotes, up to the first place where a shell might pair them otherwise."""
    for match in _QUOTED.finditer(text, start, end):
        if match[0][0] == "\\":
            continue
        if len(match[0]) == 1 or match[0] == "$'" or "$(" in match[0] or "`" in match[0]:
            return
        yield match.start() + 1, match.end() - 1
