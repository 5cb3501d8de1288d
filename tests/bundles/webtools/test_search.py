import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from support import call

RESULTS = [
    {"url": "javascript:void(0)", "title": "Not a page"},
    {"url": "https://one.test/", "title": "One\n result", "content": "First."},
    {"url": "https://two.test/", "title": "Two", "content": None},
    {"url": "https://three.test/", "title": "Three"},
]


@pytest.fixture
def searxng(web, site):
    def start(answer, status=200, allowed=("127.0.0.1",)):
        site.page("/sx/search", json.dumps(answer), "application/json", status)
        config = {"url": site.url("/sx/", "127.0.0.1"), "language": "en", "headers": {"X-A": "b"}}
        web.configure({"id": "searxng", "disabled": False, "merge": config}, allow_domains=allowed)

    return start


async def test_a_search_gives_the_best_hits(web, site, searxng):
    searxng({"results": RESULTS})
    query = "c++ & é #1&format=csv"

    assert await web.run(call("web_search", query=query, limit=2)) == [
        (None, "One result\nhttps://one.test/\nFirst.\n\nTwo\nhttps://two.test/")
    ]
    [(path, headers)] = site.requests
    assert parse_qsl(urlsplit(path).query) == [("q", query), ("format", "json"), ("language", "en")]
    assert headers["X-A"] == "b" and web.questions == []


async def test_a_query_needs_approval_unless_the_engines_host_is_listed(web, site, searxng):
    searxng({"results": RESULTS}, allowed=[])

    [(code, _)] = await web.run(call("web_search", query="a"))

    assert code == "APPROVAL_REJECTED" and site.requests == []


@pytest.mark.parametrize(
    ("answer", "status", "code", "said"),
    [
        ({"results": []}, 200, None, "[no results]"),
        ({}, 403, "SEARCH_FAILED", "list `json` under search.formats"),
        (["other"], 200, "SEARCH_FAILED", "check its url"),
        ({"results": [], "unresponsive_engines": [["a", "slow"]]}, 200, "SEARCH_FAILED", "a: slow"),
    ],
)
async def test_no_results_differ_from_a_failure(web, searxng, answer, status, code, said):
    searxng(answer, status)

    [outcome] = await web.run(call("web_search", query="a"))

    assert outcome[0] == code and said in outcome[1]


async def test_another_bundle_can_provide_the_engine(project, web):
    source = """
        from tackroom.runtime import plugin
        from tackroom.runtime.seams.search import Hit

        class Wiki:
            host = "docs.test"

            async def search(self, query, limit):
                return [Hit("https://docs.test/a", query, f"limit {limit}")]

        @plugin
        async def apply(config: object, scope):
            scope.provide("search", Wiki())
    """
    project.plugin("wiki", source, provides={"search": {}})

    outcomes = await web.run(call("web_search", query="leave", limit=99))

    assert outcomes == [(None, "leave\nhttps://docs.test/a\nlimit 10")]
