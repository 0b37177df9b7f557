import pytest
from ansible_collections.kubejoin.nodes.plugins.module_utils.errors import JoinError
from ansible_collections.kubejoin.nodes.plugins.plugin_utils.openshift.go_template.evaluator import render
from hypothesis import given
from hypothesis import strategies as st

DATA = {"list": ["a", "b"], "none": [], "map": {"y": 2, "x": 1}, "text": "é", "nil": None}
FUNCTIONS = {"wrap": lambda left, text: f"{left}{text}"}


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("a \n{{- .text -}}\n b", "aéb"),
        ("{{-3}} {{/* }} */}}{{- /* c */ -}} !", "-3 !"),
        ('{{`{{ .Later }}`}}{{"}}\\n"}}', "{{ .Later }}}}\n"),
        ("{{range $i, $v := .list}}{{if gt $i 0}},{{end}}{{$v}}{{.}}{{$.text}}{{end}}", "aaé,bbé"),
        ("{{range .map}}{{.}}{{end}}{{range .none}}x{{else}}empty{{end}}", "12empty"),
        ("{{if .none}}1{{else if .nil}}2{{else if .map}}3{{else}}4{{end}}!", "3!"),
        ("{{and .nil .nil.deeper}} {{or .none .text}} {{not 0}}", "<no value> é true"),
        ('{{.text | wrap "<" | wrap (index .list 1)}} {{len .text}} {{eq 1 2 1}} {{.list}}', "b<é 2 true [a b]"),
    ],
)
def test_what_go_gives(template, text):
    assert render(template, DATA, FUNCTIONS) == text


@pytest.mark.parametrize(
    "action",
    [
        "{{with .map}}{{end}}",
        "{{printf 1}}",
        "{{$x := 1}}",
        "{{if 1}}",
        "{{end}}",
        "{{range .list}}{{else if 1}}{{end}}",
        "{{.text",
        "{{.text.deeper}}",
        '{{eq 1 "1"}}',
        "{{index .list 2}}",
        "{{wrap}}",
        "{{$x}}",
        "{{(.map).x}}",
    ],
)
def test_anything_else_fails_with_its_line(action):
    with pytest.raises(JoinError, match="line 3: "):
        render(f"one\n{{{{- .text\n}}}}{action}", DATA, FUNCTIONS)


@given(st.text().filter(lambda text: "`" not in text and "\r" not in text))
def test_a_raw_literal_passes_through(text):
    assert render(f"{{{{`{text}`}}}}", DATA, {}) == text


@given(st.text().filter(lambda text: "{" not in text), st.text(" \t\r\n"))
def test_trim_markers_take_the_space_beside_them_and_nothing_else(text, space):
    assert render(f"{text}.{space}{{{{- 1 -}}}}{space}.{text}", DATA, {}) == f"{text}.1.{text}"
