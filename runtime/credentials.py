"""The one rule for what a credential is: by the name that it stands under, or by its shape.

The compiler, the environment of child processes and `Scope.redact` all ask here. Every command
imports this module, so its patterns are left for `re` to compile when they are first used.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

_PASSWORDS = ("password", "passwd", "passphrase")
_JOINED = ("apikey", "accesskey", "secretkey", "privatekey", "authkey", "sshpass")
_ENDINGS = (*_PASSWORDS, *_JOINED, "token", "secret", "authorization", "credential", "credentials")
# The word before `key`, where it settles the matter.
_SECRET_KEY = r"api|access|secret|private|auth|subscription|signing|encryption|master"
_ORDINARY_KEY = (
    r"sort|partition|primary|foreign|range|row|index|lookup|unique|group|order|cache|routing"
    r"|idempotency|public|pub|project|issue|object|field|column|join|shard|hot"
)
# These end the name of a variable that holds a credential. Elsewhere they are ordinary words too.
_SHORT_FORMS = ("key", "pass", "pwd", "pw", "pat", "jwt")
_PLURALS = ("keys", "tokens", "secrets", "passwords", "creds")
_HINTS = (*_SHORT_FORMS, *_PLURALS, "auth", "bearer", "cookie", "sig", "signature")
# A name with such an ending says something about a credential, as `TOKEN_FILE` does.
_ABOUT = (
    r"file|path|dir|url|uri|name|id|type|env|var|header|prefix|mode|method|sock|limit|ttl|timeout"
    r"|provider|enabled|host|domain|endpoint|issuer|audience|region|scheme|format|version"
)
# The word before `token`, where that is a piece of text or a place in a list.
_ORDINARY_TOKEN = r"next|continuation|stop|eos|bos|pad|unk|sep|mask"
_MENTION = r"(?i)key(?![a-z])|secret|token(?!iz)|passw"  # Also inside a word, as in `OPENAIKEY`.
_PASS = r"(db|pg|smtp|mail|user|admin|root|proxy|auth)pass"
_OFTEN_MISSPELT = ("apikey", "password", "token", "secret", "authorization")

_STAND_IN = (
    r"(?i:empty|none|null|true|false|yes|no|on|off|dummy|placeholder|unused|ollama|lm-studio|n/a"
    r"|(sk-)?no[t-]?[-_ ]?(key[-_])?(needed|required|used|set)|\[?redacted\]?"
    r"|([a-z]+[-_])*your[-_ ][a-z_ -]+|([a-z]+[-_])*(x{3,}|\*+|\.{3}|…))"
    r"|\$\{.*\}|\$\(.*\)|\$[A-Za-z_]+|\$[A-Z_][A-Z\d_]*|<.*>|\{\{.*\}\}|\{\w*\}|%\w+%|%s|\[[A-Z]+\]"
)
_POINTER = r"--[a-z-]+|[A-Z]+(_[A-Z]+)+|.{0,3}"
_FIELD = r"[a-z]+(_[a-z]+)+|[a-z]+([A-Z][a-z]+){1,2}|([\w-]+/)+[\w-]+\.[a-z]{2,8}"
# What starts so is a path, even if one of its folders has a random name.
_KNOWN_ROOT = r"(/(etc|home|mnt|nix|opt|private|root|run|srv|tmp|usr|var|Users)|~|\$\{?[A-Z_]+\}?)/"
_FILE_ENDINGS = (".json", ".pem", ".key", ".p12", ".crt", ".txt", ".yml", ".yaml", ".ini", ".toml")
_SCHEME = r"^(?i:bearer|basic|token) +"
_SHAPES = (
    r"\b(?:sk-(?=[\w-]{0,200}[A-Z\d])[\w-]{16,}|sk-[a-z]{16,}|[sr]k_(?:live|test)_\w{16,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[abprs]-[\w-]{10,}"
    r"|AKIA[A-Z0-9]{16}|AIza[\w-]{30,}|hf_[A-Za-z]{30,})"
    r"|(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"
    r"|(?<=Bearer )(?=\S*\d)[\w.~+/=-]{12,}"
    r"|(?<=hooks\.slack\.com/services/)[\w/]{20,}"
    r"|(?<=discord\.com/api/webhooks/)\d+/[\w-]{20,}|(?<=telegram\.org/bot)\d+:[\w-]{20,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_USER = r"://([^/\s:@]+)(?::[^/\s]*)?@"
_LOGINS = (
    r"://[^/\s:]*:([^/\s]+)@",
    r"://[\w.-]*:(?!\d*/)([\w+=-]+(?:/[\w+=-]+)+)@",  # Base64, whose `/` nobody escaped.
    r"(?<![\w.-])[\w.-]+:([^\s@]{1,200})@(?:tcp|unix)\(",  # As Go's MySQL driver takes it.
)
_DOUBTFUL_LOGIN = r"://[^/\s:@]*:(?!\d+/)\S{1,200}@"
_PAIR = r"""(?<![\w.-])([\w.-]{1,80})(=|["']?(?:: ?| = ))(?:Bearer |Basic )?"""
_VALUE = r""""([^"]{1,4096})"|'([^']{1,4096})'|([^\s&;,"'`)]{1,4096})"""
_FLAG = r"""(?<![\w-])(--[\w-]{1,80})["',]* +["']?([^\s,"'\]]+)"""
_WITHOUT_COLON = r"\s*([\w-]{1,80}) +(\S{1,200})"
_JUDGED = 200  # So many characters of a pair's value are enough to tell what it is.
_DSN = r"(?i)(^|[\s;])(host|dbname|user|server|database|uid|data source|accountname)="


def is_credential(name: str | None, text: str) -> bool:
    """Say whether a text is a credential or holds one. `name` is its key, header or variable."""
    return is_named_credential(name, text) or any(find_credentials(text))


def may_be_credential(name: str, text: str) -> bool:
    """Like `is_credential`, but a doubt counts as yes. Use it where hiding too much is cheap."""
    if is_stand_in(text):
        return is_password(name) and text.startswith(("$", "<", "%"))  # A password may look so.
    if _is_named_surely(name, text) or re.search(_DOUBTFUL_LOGIN, text):
        return True
    if hints_at_credential(name) and not text.isdecimal() and "://" not in text:
        return not _names_a_field(name, text)
    if _mentions_credential(name) and any(map(looks_random, text.split("/"))):
        return True
    return any(find_credentials(text))


def is_named_credential(name: str | None, text: str) -> bool:
    """Say whether the whole of a text is a credential, as the name that it stands under tells."""
    if not name or not _could_name_credential(name) or not could_be_secret(text):
        return False
    return _is_named_surely(name, text) or looks_random(without_scheme(text))


def find_credentials(text: str) -> Iterator[tuple[int, int]]:
    """Where a text holds credentials: keys of a known shape, and those in a URL, DSN or flag."""
    if len(text) <= 10 or text.isalpha():
        return
    for found in re.finditer(_SHAPES, text):
        if not is_stand_in(found[0]):
            yield found.span()
    if "@" in text:
        yield from _in_logins(text)
    if "=" in text or ":" in text:
        yield from _in_pairs(text)
    pair = re.fullmatch(_WITHOUT_COLON, text)
    if pair and names_credential(pair[1]) and looks_random(pair[2]):
        yield pair.span(2)
    for found in re.finditer(_FLAG, text) if "--" in text else ():
        if hints_at_credential(found[1]) and looks_random(found[2]):
            yield found.span(2)


def _in_logins(text: str) -> Iterator[tuple[int, int]]:
    for pattern in _LOGINS:
        for found in re.finditer(pattern, text):
            if not is_stand_in(found[1]) and not re.fullmatch(r"([A-Z]+_)*PASSWORD", found[1]):
                yield found.span(1)
    for found in re.finditer(_USER, text):
        if looks_random(found[1]):
            yield found.span(1)


def _in_pairs(text: str) -> Iterator[tuple[int, int]]:
    """Prose and code hold pairs too. Outside a URL, DSN or flag, a value must look random."""
    is_dsn = "=" in text and re.search(_DSN, text)
    for found in re.finditer(_PAIR, text):
        name = found[1]
        is_parameter = text[found.start() - 1 : found.start()] in ("?", "&")
        is_code = is_parameter and name == "code"  # The key of an Azure function.
        if not (hints_at_credential(name) or is_password(name) or is_code):
            continue
        if not (written := re.compile(_VALUE).match(text, found.end())):
            continue
        start, end = written.span(written.lastindex or 0)
        value = text[start:end][:_JUDGED]
        is_setting = is_dsn or is_parameter or name.startswith("-") or name.isupper()
        if found[2] == "=" and (is_dsn or is_parameter) and is_password(name):
            is_found = could_be_secret(value)
        elif found[2] == "=" and is_setting and not is_code:
            is_found = len(value) >= 6 and is_named_credential(name, value.rstrip("."))
        else:
            is_found = looks_random(value.rstrip("}].")) and not is_stand_in(value)
        if is_found:
            yield start, end


@lru_cache(maxsize=4096)
def names_credential(name: object) -> bool:
    """Say whether a name, such as `api_key`, `authToken` or `DB_PASS`, is where a secret goes."""
    *before, last = _words(str(name))
    if _is_ordinary(str(name)):
        return False
    if last.endswith(_ENDINGS) or (is_password(str(name)) and (before or last != "pwd")):
        return True
    if _is_key(str(name), _SECRET_KEY):
        return True
    is_variable = str(name).isupper() and bool(before)
    return is_variable and last in _SHORT_FORMS and hints_at_credential(str(name))


@lru_cache(maxsize=4096)
def hints_at_credential(name: str) -> bool:
    """Say whether a secret might go there: `key`, `TOKEN_PROD` and `api_kye` leave it open."""
    words = _words(name)
    if name == "PWD":  # The shell's working folder.
        return False
    if re.fullmatch(_ABOUT, words[-1]) or _is_ordinary(name):
        return False
    if is_password(name) or any(word in _HINTS or word.endswith(_ENDINGS) for word in words):
        return True
    endings = {words[-1], "".join(words[-2:])}
    return any(is_slip_of(ending, meant) for ending in endings for meant in _OFTEN_MISSPELT)


@lru_cache(maxsize=4096)
def is_password(name: str | None) -> bool:
    """Under such a name, even a number is a secret."""
    *before, last = _words(name or "")
    if last == "pass":  # Unlike `first_pass`.
        return bool(before and (str(name).isupper() or re.fullmatch(_PASS, before[-1] + last)))
    return last.endswith(_PASSWORDS) or last == "pwd" or bool(re.fullmatch(_PASS, last))


def is_slip_of(written: str, meant: str) -> bool:
    """Say whether at most one character was added, lost, changed, or swapped with the next."""
    if abs(len(written) - len(meant)) > 1:
        return False
    while written and meant and written[0] == meant[0]:
        written, meant = written[1:], meant[1:]
    swapped = written[1:2] + written[:1] + written[2:]
    return meant in (written[1:], swapped) or meant[1:] in (written, written[1:])


def could_be_secret(text: str) -> bool:
    """False for what stands in a secret's place or says where it is, such as a variable's name."""
    return not is_stand_in(text) and not re.fullmatch(_POINTER, without_scheme(text))


def is_stand_in(text: str) -> bool:
    """Say whether a text is a placeholder, such as `EMPTY` or `<token>`, or the path of a file."""
    text = without_scheme(text)
    if not text or (len(text) < 200 and re.fullmatch(_STAND_IN, text)):
        return True
    if re.fullmatch(_KNOWN_ROOT + r"[\w.@/-]+", text):
        return True
    if not re.fullmatch(r"([A-Za-z]:)?[\w.~@/\\ -]+", text):
        return False
    is_rooted = re.match(r"/[^/]+/|~/|\.\.?/|[A-Za-z]:\\", text)
    is_base64 = len(re.findall(r"[A-Z]", text)) >= 10 and re.fullmatch(r"[A-Za-z\d/]+", text)
    is_drawn = is_base64 or looks_random(text)
    return text.endswith(_FILE_ENDINGS) or bool(is_rooted and not is_drawn)


def looks_random(text: str) -> bool:
    """Say whether a text is one word that a machine drew, and no name that a person made up."""
    if len(text) < 12 or not re.fullmatch(r"[\w.,~+/=%!*-]+", text):
        return False
    if re.fullmatch(r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|(?=.*\d)[\da-f]{16,}", text):
        return True
    for run in re.findall(r"[A-Za-z\d]{8,}", text):
        changes = len(re.findall(r"\d+|\D+", run)) - 1
        if changes + len(re.findall(r"[a-z][A-Z]{2}|[A-Z][a-z][A-Z]", run)) >= 3:
            return True
        is_camel_case = re.fullmatch(r"[a-z]*([A-Z][a-z]{2,}){2,}\d*", run)
        if len(run) >= 20 and len(set(run)) >= 8 and not is_camel_case:
            return True
    return False


def without_scheme(text: str) -> str:
    """A header's value without its `Bearer` or `Basic`."""
    return re.sub(_SCHEME, "", text.strip())


def _is_named_surely(name: str, text: str) -> bool:
    if not names_credential(name):
        return False
    return _is_key(name, _SECRET_KEY) or not _names_a_field(name, text)


@lru_cache(maxsize=4096)
def _could_name_credential(name: str) -> bool:
    is_about_one = re.fullmatch(_ABOUT, _words(name)[-1])
    return hints_at_credential(name) or (_mentions_credential(name) and not is_about_one)


def _mentions_credential(name: str) -> bool:
    return bool(re.search(_MENTION, name)) and not _is_ordinary(name)


def _is_ordinary(name: str) -> bool:
    """Say whether a name is like `SORT_KEY` or `eos_token`."""
    *before, last = _words(name)
    if last == "token":
        return bool(before and re.fullmatch(_ORDINARY_TOKEN, before[-1]))
    return _is_key(name, _ORDINARY_KEY)


def _is_key(name: str, kinds: str) -> bool:
    *before, last = _words(name)
    return last == "key" and bool(before and re.fullmatch(kinds, before[-1]))


def _names_a_field(name: str, text: str) -> bool:
    """Say whether a pair is like `DEDUPE_KEY=user_id`, where a key is what a lookup takes."""
    *before, last = _words(name)
    if last not in ("key", "keys") or hints_at_credential("_".join(before)):
        return False
    return re.fullmatch(_FIELD, text) is not None


def _words(name: str) -> list[str]:
    return re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()) or [""]
