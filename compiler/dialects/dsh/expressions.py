"""What a `!!js` expression can reach, by the words in it. It needs no parser, and no extra."""

import re

# A quoted text, or the name of a variable of the environment: neither acts.
_INERT = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|`[^`$]*`|\bprocess\.env\??\.\w+"""
_MODULE = r"""\b(?:require|import|getBuiltinModule)\s*\(\s*['"`](?:node:)?([\w@./-]+)['"`]\s*\)"""
_MODULES = {
    "processes": ("child_process", "cluster", "worker_threads"),
    "files": ("fs", "sqlite"),
    "the network": ("dgram", "dns", "http", "http2", "https", "inspector", "net", "tls"),
}
_PURE_MODULES = ("buffer", "crypto", "os", "path", "querystring", "url", "util")
_WORDS = {
    "processes": r"\b(?:execSync|execFile\w*|spawn\w*|execve|subprocess|Worker)\b"
    r"|\bprocess\.(?:kill|exit|abort)\b|\bshell\s*\??\.",
    "files": r"\b(?:read|write|append)File\w*|\bfs\s*\??\.|\bprocess\.(?:loadEnvFile|report)\b",
    "the network": r"(?<![\w.])fetch\b|\b(?:globalThis|global|web)\.fetch\b"
    r"|\b(?:WebSocket|EventSource)\b",
}
_ANYTHING = (
    r"\b(?:require|createRequire|import(?!\.meta)|getBuiltinModule|eval|Function|constructor)\b"
    r"|\b(?:globalThis|global|Reflect|dlopen|mainModule)\b|\\u"
    # `process` itself, as when it is indexed or given another name.
    r"|(?<![\w.])process\b(?!\s*\??\.\w)|\bprocess\.(?:_\w+|binding)"
)
_SERVICE = r"""\bctx\s*(?:\.get\s*\(|\[)\s*['"`](\w+)['"`]\s*[)\]]"""
ANYTHING = "code that cannot be told"


def reach_of(expression: str) -> list[str]:
    """Some of "processes", "files" and "the network"; or else perhaps `ANYTHING`."""
    modules = {name.partition("/")[0] for name in re.findall(_MODULE, expression)}
    code = re.sub(_SERVICE, r"ctx.\1", re.sub(_MODULE, "loaded", expression))
    code = re.sub(_INERT, "''", code)
    found = [
        kind
        for kind, words in _WORDS.items()
        if not modules.isdisjoint(_MODULES[kind]) or re.search(words, code)
    ]
    if not found and (modules.difference(_PURE_MODULES) or re.search(_ANYTHING, code)):
        return [ANYTHING]
    return found
