import numpy as np
import pytest

import coevo


def solved(tmp_path, text):
    (path := tmp_path / "payoff.csv").write_bytes(text.encode())
    return coevo.solve(path)


@pytest.mark.parametrize(
    ("text", "policies", "environments"),
    [
        ("1,0,0\n0,0.5,0\n", "row 1", "column 1"),
        ("\ufeff1, 0, 0\r\n\r\n0, 0.5, 0", "row 1", "column 1"),
        ("a,b,c\n1,0,0\n0,.5,0\n", "row 1", "a"),
        ("p,1,0,0\nq,0,.5,0\n", "p", "column 1"),
        ("policy,a,b,c\np,1,0,0\nq,0,.5,0\n", "p", "a"),
        ("a,b,c\np,1,0,0\nq,0,.5,0\n", "p", "a"),
        (",0,1,2\n0,1,0,0\n1,0,.5,0\n", "0", "0"),
        ("policy,8,16,32\np,1,0,0\nq,0,.5,0\n", "p", "8"),
        (";a;b;c\np;1;0;0\nq;0;0,5;0\n", "p", "a"),
        ("Payoffs\n\n1,0,0\n0,.5,0\n", "row 1", "column 1"),
        ("Payoffs, run 3;;;\nMade in May;;;\n;;;\n;a;b;c\np;1;0;0\n;;;\nq;0;50 %;0\n;;;\n", "p", "a"),
        ("Payoffs of run 3,,,\np,1,0,0\nq,0,.5,0\n", "p", "column 1"),
        ("sep=;\n;;a;b;c\n;p;1;0;0\n;q;0;0,500;0\n", "p", "a"),
        ('1,0,0\n0,"0,5",0\n', "row 1", "column 1"),
        ("0\t\u22121\t\u22121\n-1\t-0,5\t-1\n", "row 1", "column 1"),
        ('```csv\n"p\nq",1,0,0\nr,0,.5,0\n```\n', "p\nq", "column 1"),
        ("     a    b    c\np  1.0  0.0  0.0\nq  0.0  0.5  0.0\n", "p", "a"),
        ("100%\t0%\t0%\t\n0%\t50%\t0%\t\n", "row 1", "column 1"),
    ],
)
def test_table_is_read_with_or_without_labels(tmp_path, text, policies, environments):
    solution = solved(tmp_path, text)
    assert solution["policy_weights"] == pytest.approx([1 / 3, 2 / 3])
    assert (solution["policies"][0], solution["environments"][0], len(solution["environments"])) == (
        policies,
        environments,
        3,
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fmt": "%6.2f"},
        {"header": "a b c"},
        {"header": "Run 3, in May\nrates", "footer": "end"},
        {"delimiter": ","},
    ],
)
def test_what_numpy_saves_is_solved(tmp_path, options):
    np.savetxt(tmp_path / "payoff.txt", [[1, 0, 0], [0, 0.5, 0]], **options)
    assert coevo.solve(tmp_path / "payoff.txt")["policy_weights"] == pytest.approx([1 / 3, 2 / 3])


@pytest.mark.parametrize(("text", "value", "shape"), [("3", 3, (1, 1)), ("3,1,2", 1, (1, 3)), ("3\n1\n2", 3, (3, 1))])
def test_single_row_or_column_keeps_its_axis(tmp_path, text, value, shape):
    solution = solved(tmp_path, text)
    assert (solution["value"], len(solution["policy_weights"]), len(solution["environment_weights"])) == (value, *shape)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no numbers"),
        ("a,b\n", "no numbers"),
        ("1 000\n2 500\n", "'1 000' is not a finite"),
        ("p,1,2\nTotal,1,2\n", "looks like a summary"),
        ("1,2\n3\n", "line 2: 1 cells"),
        ("1,2\n3,x\n", "line 2, column 2: 'x'"),
        ("1,x\n3,4\n", "line 1, column 2: 'x'"),
        ("x,1\n3,4\n", "line 1, column 1: 'x'"),
        ("1,\n3,4\n", "line 1, column 2: ''"),
        (",2\n3,4\n", "line 1, column 1: ''"),
        ("1,nan\n3,4\n", "'nan' is not a finite"),
        ("1,2\ninf,4\n", "'inf' is not a finite"),
        ("a,b,c,d\n1,2\n", "heading has 4"),
        ("p,,\nq,1,2\n", "line 1, column 2: ''"),
        ('"1,250",2\n3,4\n', "line 1: it is unclear whether the comma in '1,250'"),
        ("1.250;2\n0,5;4\n", "line 2: it is unclear"),
        ("1.250,5;2\n1.250,5;4\n", "line 1, column 1: '1.250,5'"),
        pytest.param("1,2\n" * 501, "limit of 500 rows", id="long"),
        pytest.param("1," * 100_000, "limit of 500 rows", id="wide"),
    ],
)
def test_damaged_table_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(coevo.BadInput, match=message):
        solved(tmp_path, text)
