import pytest


@pytest.fixture
def bare(project):
    project.profile()
    return project


def bindings(project, row):
    return project.compile().manifest.rows[row].bindings


def fault(project):
    [problem] = project.compile().diagnostics
    return problem


def test_rows_boot_after_their_providers_and_otherwise_in_row_order(bare):
    bare.plugin("user", requires={"db": {"version": ">=1,<2", "features": ["sql"]}})
    bare.plugin("loner")
    bare.plugin("old", provides={"db": {"version": "0.9.0", "features": ["sql"]}})
    bare.plugin("fit", provides={"db": {"version": "1.2.0", "features": ["sql"]}})
    assert bindings(bare, "user") == {"db": ["fit"]}
    assert list(bare.compile().manifest.rows) == ["loner", "old", "fit", "user"]


def test_two_providers_are_ambiguous_until_one_is_bound(bare):
    bare.plugin("user", requires={"db": {}})
    bare.plugin("one", provides={"db": {}})
    bare.patch("- insert: [{id: two, name: acme/one}]")
    problem = fault(bare)
    assert problem.code == "AMBIGUOUS_PROVIDER"
    assert "'one' (bundle:acme) and 'two' (profile)" in problem.message
    assert "bind: {db: two}" in problem.hint
    assert bare.compile(sets=["user.bind.db=one"]).manifest.rows["user"].bindings == {"db": ["one"]}


@pytest.mark.parametrize(
    ("bind", "code"),
    [
        ("{db: nobody}", "UNKNOWN_ROW"),
        ("{db: user}", "MISSING_PROVIDER"),
        ("{bd: db}", "UNKNOWN_KEY"),
    ],
)
def test_a_bad_bind_is_reported(bare, bind, code):
    bare.plugin("user", requires={"db": {}})
    bare.plugin("db", provides={"db": {}})
    bare.patch(f"- {{id: user, bind: {bind}}}")
    assert fault(bare).code == code


def test_many_takes_all_and_optional_takes_none_but_warns_of_an_unfit_one(bare):
    needs = {"db": {"many": True}, "cache": {"optional": True}}
    bare.plugin("user", requires=needs | {"queue": {"optional": True, "version": ">=2"}})
    bare.plugin("one", provides={"db": {}, "queue": {}})
    bare.plugin("two", provides={"db": {}})
    assert bindings(bare, "user") == {"db": ["one", "two"], "cache": [], "queue": []}
    assert (fault(bare).code, fault(bare).severity) == ("UNSUPPORTED_CAPABILITY", "warning")


def test_a_need_binds_in_the_nearest_scope(bare):
    bare.plugin("user", requires={"db": {}})
    bare.plugin("db", provides={"db": {}})
    bare.patch("""
        - insert:
            - id: a
              group: true
              config: [{id: a-user, name: acme/user}, {id: a-db, name: acme/db}]
            - {id: b, group: true, config: [{id: b-user, name: acme/user}]}
    """)
    assert [bindings(bare, row)["db"] for row in ("user", "a-user", "b-user")] == [
        ["db"],
        ["a-db"],
        ["db"],
    ]


def test_a_cycle_names_its_rows(bare):
    bare.plugin("hen", provides={"egg": {}}, requires={"hen": {}})
    bare.plugin("egg", provides={"hen": {}}, requires={"egg": {}})
    problem = fault(bare)
    assert problem.code == "DEPENDENCY_CYCLE"
    assert "hen -> egg -> hen" in problem.message


def test_a_set_key_can_ask_for_a_feature(bare):
    schema = {"properties": {"persona": {"type": "string"}}}
    bare.plugin("user", requires={"db": {"features": [{"when_config": "persona"}]}}, config=schema)
    bare.plugin("db", provides={"db": {}})
    assert bare.compile().ok
    bare.patch("- {id: user, merge: {persona: Be brief.}}")
    assert (fault(bare).code, str(fault(bare).origin)) == ("UNSUPPORTED_CAPABILITY", "patch.yml:1")


def test_a_provider_that_no_adapter_offers_fails_at_compile_time(project):
    project.patch("- {id: model, merge: {provider: antropic}}")
    problem = fault(project)
    assert (problem.code, str(problem.origin)) == ("UNSUPPORTED_CAPABILITY", "patch.yml:1")
    assert problem.hint == "did you mean 'anthropic'?"


@pytest.mark.parametrize("how", ["disabled: true", "remove: true", "use: base/retry"])
def test_losing_the_last_store_names_the_layer_and_the_rows_left_waiting(project, how):
    project.write(project.home / "patch.yml", f"# mine\n- {{id: store, {how}}}")
    problem = fault(project)
    assert (problem.code, problem.origin.layer, problem.origin.line) == (
        "MISSING_PROVIDER",
        "home",
        2,
    )
    assert "'sessions'" in problem.message


def test_a_service_of_an_unlisted_bundle_names_the_plugin_that_would_serve(bare):
    bare.plugin("user", requires={"tools": {}})
    assert fault(bare).hint == "base/tools provides it: add `base` to `bundles` in profile.yml"


def test_one_tool_name_twice_in_a_scope_is_an_error(project):
    project.plugin("reader", tools=["read"])
    assert fault(project).code == "DUPLICATE_TOOL"


def test_two_front_ends_are_an_error(project):
    project.plugin("front", provides={"frontend": {}})
    assert fault(project).code == "AMBIGUOUS_PROVIDER"
