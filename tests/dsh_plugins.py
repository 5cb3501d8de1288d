"""Small dsh profiles, sound and broken. The suite checks them; `make compare-dsh` boots them."""

import json
from typing import NamedTuple

from dsh_stacks import lay_out, write

SERVICE = "import { Service } from '@deepseek-ai/cordis';\n"
SCHEMA = "import z from '@deepseek-ai/schemastery';\n"
APPLY = "export function apply() {}\n"
GIVES = "export function apply(ctx) { ctx.provide('store', {}); }\n"
WANTS = "export const inject = ['store'];\n" + APPLY
CONFIGURED = f"""{SCHEMA}
const Retry = z.object({{ times: z.natural().max(9).default(1) }});
export const Config = z.object({{
  url: z.string().required(),
  maxResults: z.number().default(8),
  mode: z.union(['fast', 'thorough']),
  retry: Retry,
  tags: z.array(z.string()),
  loose: z.number().loose(),
}});
{APPLY}"""
UNION = f"""{SCHEMA}
export const Config = z.union([
  z.object({{ transport: z.const('stdio'), command: z.string().required() }}),
  z.object({{ transport: z.const('http'), url: z.string().required() }}),
]);
{APPLY}"""
ON_WINDOWS, ELSEWHERE = (
    f"disabled: !!js \"process.platform {op} 'win32'\"" for op in ("!==", "===")
)


class Case(NamedTuple):
    """The profile's patch inserts `rows`. `says` has the severity and code of each report."""

    files: dict
    rows: str
    says: tuple = ()

    def lay_out(self, home):
        root, _ = lay_out(home, profile=f"- insert: [{self.rows}]\n")
        for name, text in self.files.items():
            write(root / name, text)
        return root


def row(name, *more):
    return "{" + ", ".join([f"id: {name}", f"name: ./{name}.mjs", *more]) + "}"


def group(name, rows, *more):
    fields = [f"id: {name}", "name: 'cordis:group'", "group: true", f"config: [{rows}]", *more]
    return "{" + ", ".join(fields) + "}"


def package(name, files, **manifest):
    described = {"name": name, "version": "1.0.0", "type": "module", **manifest}
    files = {"package.json": json.dumps(described), **files}
    return {f"node_modules/{name}/{path}": text for path, text in files.items()}


def one(code, *more, says=(), **files):
    return Case({"a.mjs": code, **files}, row("a", *more), says)


def served_by(code, says=(), **files):
    """A row that needs `store`, beside one with this code."""
    return Case({"a.mjs": code, "b.mjs": WANTS, **files}, f"{row('a')}, {row('b')}", says)


def pair(rows, *says):
    return Case({"a.mjs": GIVES, "b.mjs": WANTS, "c.mjs": GIVES}, rows, says)


def rival(body):
    """A row that starts after the provider of `store`, and may provide it again."""
    code = f"export const inject = ['store']; export function apply(ctx, config) {{ {body} }}"
    return Case({"a.mjs": GIVES, "c.mjs": code}, f"{row('a')}, {row('c')}", UNREAD)


def keyed(schema, value, *says):
    code = f"{SCHEMA}export const Config = z.object({{ key: {schema} }});\n{APPLY}"
    return one(code, f"config: {{key: {value}}}", says=says)


def named(name, files, *says):
    return Case(files, f"{{id: a, name: '{name}'}}", says)


NO_PLUGIN, NO_PROVIDER = ("error UNKNOWN_PLUGIN",), ("error MISSING_PROVIDER",)
NO_EXPORT, NO_IMPORT = ("error INVALID_PLUGIN",), ("error MISSING_IMPORT",)
BAD_CONFIG, UNREAD = ("error INVALID_CONFIG",), ("note UNCHECKED",)
EXPORTS = package(
    "plug",
    {"lib/esm.js": APPLY, "lib/parts/x.js": APPLY, "lib/secret.js": APPLY},
    exports={
        ".": {"types": "./none.d.ts", "require": "./none.cjs", "import": "./lib/esm.js"},
        "./parts/*": "./lib/parts/*.js",
    },
)
BASE_CLASS = package(
    "seam",
    {
        "index.js": SERVICE
        + "export class Store extends Service { constructor(c) { super(c, 'store'); } }"
    },
)

CASES = {
    # Names.
    "conditional exports": named("plug", EXPORTS),
    "a pattern in exports": named("plug/parts/x", EXPORTS),
    "a file that is not exported": named("plug/lib/secret.js", EXPORTS, *NO_PLUGIN),
    "a main without its ending": named("plug", package("plug", {"lib/x.js": APPLY}, main="lib/x")),
    "a package that is not built": named("plug", package("plug", {}, main="x.js"), *NO_PLUGIN),
    "a package that is not installed": named("plug", {}, *NO_PLUGIN),
    "a path without its ending": named("./a", {"a.js": APPLY}, *NO_PLUGIN),
    "a folder": named("./a", {"a/index.js": APPLY}, *NO_PLUGIN),
    "an escaped path": named("./my%20a.mjs", {"my a.mjs": APPLY}),
    "a misspelt built-in": named("cordis:grup", {}, *NO_PLUGIN),
    "a disabled row of no package": Case({}, "{id: a, name: plug, disabled: true}"),
    "no package in a disabled group": Case({}, group("g", "{id: a, name: p}", "disabled: true")),
    "no package, under an expression": Case(
        {}, "{id: a, name: plug, disabled: !!js 'true'}", ("warning UNKNOWN_PLUGIN",)
    ),
    # Loading.
    "an import that is missing": one("import 'absent';\n" * 2 + APPLY, says=NO_IMPORT),
    "an import that is optional": one("await import('./absent.js').catch(() => {});\n" + APPLY),
    "no plugin among the exports": one("export const name = 'a';", says=NO_EXPORT),
    "a text as inject": one("export const inject = 'x';" + APPLY, says=NO_EXPORT),
    "a default that is no plugin": one("export default { name: 'a' };", says=NO_EXPORT),
    "a default that a helper fills": one(
        "const all = {}, put = (o) => { o.apply = () => {}; }; put(all); export default all;",
        says=UNREAD,
    ),
    "a plain object as Config": one("export const Config = { url: 'u' };" + APPLY, says=NO_EXPORT),
    "a name that dsh does not export": one(
        "import { Service, Schema } from '@deepseek-ai/cordis';" + APPLY, says=NO_IMPORT
    ),
    "a default that is not exported": one(
        "import x from './x.mjs';" + APPLY, says=NO_IMPORT, **{"x.mjs": APPLY}
    ),
    "a re-export of nothing": one(
        "export { apply, inject } from './x.mjs';", says=(*NO_IMPORT, *UNREAD), **{"x.mjs": APPLY}
    ),
    "names that come through a cycle": one(
        "export * from './x.mjs'; export * from './y.mjs'; import { apply as f } from './x.mjs';",
        says=UNREAD,
        **{"x.mjs": "export * from './a.mjs';", "y.mjs": APPLY},
    ),
    "a name from CommonJS": one(
        "import { x } from './x.cjs';" + APPLY, **{"x.cjs": "exports.x = 1;"}
    ),
    "a text as a row's inject": one(APPLY, "inject: loader", says=("error INVALID_VALUE",)),
    # Needs.
    "an unmet need": one(WANTS, says=NO_PROVIDER),
    "a row's own unmet need": one(APPLY, "inject: [store]", says=NO_PROVIDER),
    "needs of the host": one(APPLY, "inject: [loader, cmdlineArgs, appExit, dshHomePath]"),
    "hmr, which comes only after the start": one(APPLY, "inject: [hmr]", says=NO_PROVIDER),
    "required and optional": one(
        "export const inject = { required: ['loader'], optional: ['x'] };" + APPLY, says=NO_PROVIDER
    ),
    "services as keys": one("export const inject = { loader: {} };" + APPLY),
    "a key that may be added": one(
        "export const inject = {}; if (process.env.NO_SUCH) inject.store = {};" + APPLY, says=UNREAD
    ),
    "a need that may be spread": one(
        "export const inject = [...(process.env.NO_SUCH ? ['store'] : [])];" + APPLY, says=UNREAD
    ),
    "a need that is taken out": one(WANTS + "inject.pop();", says=UNREAD),
    "a default hides the named inject": one(WANTS + "export default () => {};"),
    "a static inject": one("export default class { static inject = ['x']; }", says=NO_PROVIDER),
    "a function's inject": one(
        "function f() {} f.inject = ['x']; export default f;", says=NO_PROVIDER
    ),
    "a default object": one("export default { inject: ['x'], apply() {} };", says=NO_PROVIDER),
    "a namespace of TypeScript": one(
        "class A {} (function (B) { B.inject = ['x']; })(A || (A = {})); export default A;",
        says=NO_PROVIDER,
    ),
    "a static field as a bundler writes it": one(
        "var __publicField = (o, k, v) => { o[k] = v; }; class A { static inject = ['x']; }"
        " class B extends A {} __publicField(B, 'inject', ['loader']); export default B;"
    ),
    "a re-export": one("export * from './x.mjs';", says=NO_PROVIDER, **{"x.mjs": WANTS}),
    "CommonJS": named(
        "./a.cjs", {"a.cjs": "module.exports = { inject: ['x'], apply() {} };"}, *NO_PROVIDER
    ),
    "exports that were replaced": named(
        "./a.cjs", {"a.cjs": "module.exports = { apply() {} }; exports.inject = ['x'];"}, *UNREAD
    ),
    "a default that is only a key": named(
        "./a.cjs", {"a.cjs": "module.exports = { apply() {}, default: { inject: ['x'] } };"}
    ),
    "an inject that a subclass empties": one(
        "class A { static inject = ['x']; } export default class extends A { static inject; }"
    ),
    "a need inside the plugin": one("export function apply(ctx) { ctx.inject(['x'], () => {}); }"),
    "a need of its own offer": one("export const inject = ['store'];" + GIVES, says=NO_PROVIDER),
    "a cycle": Case(
        {
            "a.mjs": "export const inject = ['other'];" + GIVES,
            "b.mjs": "export const inject = ['store'];" + GIVES.replace("store", "other"),
        },
        f"{row('a')}, {row('b')}",
        ("error DEPENDENCY_CYCLE",),
    ),
    # Offers.
    "provide": served_by(GIVES),
    "provide, by a constant": served_by(
        "const key = (end) => `st${end}`; export const apply = (c) => { c.provide(key('ore')); };"
    ),
    "a base class in another package": served_by(
        "import { Store } from 'seam'; export default class extends Store {}", **BASE_CLASS
    ),
    "a class that is mounted": served_by(
        "import { Store } from 'seam'; export function apply(ctx) { ctx.plugin(Store); }",
        **BASE_CLASS,
    ),
    "a class that is made": served_by(
        "import * as seam from 'seam'; export function apply(ctx) { new seam.Store(ctx); }",
        **BASE_CLASS,
    ),
    "a static provide": served_by(
        SERVICE + "export default class extends Service {"
        " static provide = 'store'; constructor(ctx) { super(ctx); } }"
    ),
    "a class inside a function": served_by(
        SERVICE + "let A = (() => { return class extends Service {"
        " constructor(ctx) { super(ctx, 'store'); } }; })(); export default A;"
    ),
    "a row that is mounted by the loader": served_by(
        "export const inject = ['loader'];"
        " export async function apply(ctx) { await ctx.loader.create({ name: 'plug' }); }",
        **package("plug", {"index.js": GIVES}),
    ),
    "a provider that is only imported": served_by(
        "import { Store } from 'seam';" + APPLY, NO_PROVIDER, **BASE_CLASS
    ),
    "an assignment provides nothing": served_by(
        "export function apply(ctx) { try { ctx.store = {}; } catch {} }", NO_PROVIDER
    ),
    "a name that is computed": served_by(
        "export function apply(ctx) { ctx.provide('STORE'.toLowerCase(), {}); }",
        (*UNREAD, "warning UNCHECKED"),
    ),
    "a context that is kept for later": served_by(
        "let kept; function go() { kept.provide('STORE'.toLowerCase(), {}); }"
        " export function apply(ctx) { kept = ctx; go(); }",
        (*UNREAD, "warning UNCHECKED"),
    ),
    "a context that is kept in a map": served_by(
        "import { Store } from 'seam'; const kept = new Map();"
        " export function apply(ctx) { kept.set(1, ctx); new Store(kept.get(1)); }",
        **BASE_CLASS,
    ),
    "a class that is kept in a map": served_by(
        "import { Store } from 'seam'; const all = new Map([[1, Store]]);"
        " export function apply(ctx) { for (const Each of all.values()) new Each(ctx); }",
        (*UNREAD, "warning UNCHECKED"),
        **BASE_CLASS,
    ),
    "a method that is bound": served_by(
        "import { Store } from 'seam'; export default class {"
        " constructor(ctx) { this.ctx = ctx; ctx.effect(this.start.bind(this)); }"
        " start() { this.ctx.plugin(Store); } }",
        ("warning UNCHECKED",),
        **BASE_CLASS,
    ),
    "a table of steps": served_by(
        "import { Store } from 'seam'; export function apply(ctx) {"
        " Object.values({ store: () => new Store(ctx) }).forEach((step) => step()); }",
        ("warning UNCHECKED",),
        **BASE_CLASS,
    ),
    "a provide that is bound": served_by(
        "export function apply(ctx) { ctx.provide.bind(ctx)('store', {}); }",
        (*UNREAD, "warning UNCHECKED"),
    ),
    "a provider in another file of rows": Case(
        {"a.mjs": GIVES, "b.mjs": WANTS, "more.yml": f"[{row('a')}]"},
        f"{{id: i, name: 'cordis:include', config: {{path: ./more.yml}}}}, {row('b')}",
        (*UNREAD, "warning UNCHECKED"),
    ),
    "a provider that is disabled": pair(f"{row('a', 'disabled: true')}, {row('b')}", *NO_PROVIDER),
    "a provider under an expression": pair(f"{row('a', ELSEWHERE)}, {row('b')}", *UNREAD),
    "both under one expression": pair(f"{row('a', ELSEWHERE)}, {row('b', ELSEWHERE)}"),
    "a provider for each system": pair(
        f"{row('a', ON_WINDOWS)}, {row('c', ELSEWHERE)}, {row('b')}"
    ),
    "a need under an expression": pair(row("b", ON_WINDOWS), "warning UNCHECKED"),
    "a need on each system": Case(
        {"a.mjs": WANTS, "b.mjs": WANTS},
        f"{row('a', ON_WINDOWS)}, {row('b', ELSEWHERE)}",
        NO_PROVIDER,
    ),
    "two providers": pair(f"{row('a')}, {row('c')}", "error AMBIGUOUS_PROVIDER"),
    "a second one under an expression": pair(f"{row('a')}, {row('c', ON_WINDOWS)}", *UNREAD),
    "a second one that yields": rival("if (ctx.get('store')) return; ctx.provide('store', {});"),
    "a second one behind ?.": rival("config?.hook(ctx.provide('store', {}));"),
    "a second one that nobody awaits": rival(
        "(async () => ctx.provide('store', {}))().catch(() => {});"
    ),
    "a service of the host": one(
        GIVES.replace("store", "loader"), says=("error AMBIGUOUS_PROVIDER",)
    ),
    "a group hides nothing": pair(f"{group('g', row('a'))}, {row('b')}"),
    "two providers in groups": pair(
        f"{group('g', row('a'))}, {group('h', row('c'))}", "error AMBIGUOUS_PROVIDER"
    ),
    "two providers, one isolated": pair(
        row("a") + ", " + group("g", f"{row('c')}, {row('b')}", "isolate: {store: true}")
    ),
    "a need that is isolated": pair(
        f"{row('a')}, {row('b', 'isolate: {store: true}')}", *NO_PROVIDER
    ),
    "a realm by name": pair(
        f"{row('a', 'isolate: {store: r}')}, {row('b', 'isolate: {store: r}')}"
    ),
    # Configs.
    "a full config": one(CONFIGURED, "config: {url: u, mode: fast, retry: {times: 9}, tags: [t]}"),
    "a key that takes wrong values": one(CONFIGURED, "config: {url: u, loose: x}", says=UNREAD),
    "null for what is optional": one(CONFIGURED, "config: {url: u, mode: null, retry: null}"),
    "an expression as a value": one(
        CONFIGURED, "config: {url: !!js \"'u'\", maxResults: !!js '1'}"
    ),
    "an expression as the config": one(CONFIGURED, "config: !!js \"({url: 'u'})\""),
    "an unknown key": one(
        CONFIGURED, "config: {url: u, maxResult: 1}", says=("warning INVALID_CONFIG",)
    ),
    "no config": one(CONFIGURED, says=BAD_CONFIG),
    "null for what is required": one(CONFIGURED, "config: {url: null}", says=BAD_CONFIG),
    "no config on a disabled row": one(CONFIGURED, "disabled: true"),
    "a text for a number": one(CONFIGURED, "config: {url: u, maxResults: '8'}", says=BAD_CONFIG),
    "true for a number": one(CONFIGURED, "config: {url: u, maxResults: true}", says=BAD_CONFIG),
    "a number too large": one(CONFIGURED, "config: {url: u, retry: {times: 10}}", says=BAD_CONFIG),
    "none of the choices": one(CONFIGURED, "config: {url: u, mode: fats}", says=BAD_CONFIG),
    "an item of another type": one(CONFIGURED, "config: {url: u, tags: [1]}", says=BAD_CONFIG),
    "a number where String stands": keyed("z.dict(String)", "{PORT: 80}", *BAD_CONFIG),
    "a fraction for a whole number": keyed("z.natural()", "1.5", *BAD_CONFIG),
    "whole steps from a fraction": keyed("z.number().min(0.5).step(1)", "1.5"),
    "a limit that is worked out": keyed("z.number().min(-2 * 60)", "-121", *BAD_CONFIG),
    "a text too short": keyed("z.string().min(1)", "''", *BAD_CONFIG),
    "a text that fits its pattern": keyed("z.string().pattern(/^[a-z_-]{1,9}$/)", "my-name"),
    "a text that does not": keyed("z.string().pattern(/^[a-z_-]{1,9}$/)", "my name", *BAD_CONFIG),
    "a pattern that is not simple": keyed("z.string().pattern(/^(a+)+$/)", "aa", *UNREAD),
    "a key of any kind": keyed("z.any()", "[1]"),
    "a key whose schema is not read": keyed("z.transform(String, Number)", "'1'", *UNREAD),
    "the second of two forms": one(UNION, "config: {transport: http, url: u}"),
    "neither of two forms": one(UNION, "config: {transport: http}", says=BAD_CONFIG),
    "a schema that is changed later": one(
        CONFIGURED + "Config.set('url', z.string());", "config: {mode: fast}", says=UNREAD
    ),
}
