"""The README's figures are those of the records."""

import pandas as pd

from mdlab import paths, provenance, records
from mdlab.experiments import races, synthetic
from mdlib.bounds import essential_bound

README = (paths.ROOT / "README.md").read_text(encoding="utf-8")
PROSE = " ".join(README.split())


def row(method):
    (line,) = [s for s in README.splitlines() if s.startswith(f"| {method}")]
    return line


def test_the_wordnet_race_is_the_recorded_one():
    fasttext = records.read("wordnet-other-races").query("method == 'fastText'")
    tuned = records.read("wordnet-tuned-rivals").query("data == 'WordNet'")
    tuned = tuned.assign(method="tuned " + tuned["method"])
    field = races.typical(pd.concat([records.read("wordnet-race"), tuned, fasttext]))
    for run in field.drop("nearest centroid").itertuples():
        name = "|" if run.Index == "default" else run.Index
        assert f"{name} {1 - run.error:.1%} in {run.seconds:.1f} s" in row("WordNet")


def test_the_other_tasks_are_the_recorded_ones():
    runs = pd.concat([records.read("wordnet-other-races"), records.read("wordnet-tuned-rivals")])
    errors = runs.pivot_table(index="data", columns="method", values="error", aggfunc="min")
    behind = 100 * (errors["default"] - errors[races.TREES].min(axis=1))
    assert f"by {behind['CLINC150']:.1f} and {behind['WordNet-1901']:.1f} points" in PROSE

    judged = records.read("adaptive-suite").query("part == 'test'")
    errors = judged.pivot_table(index=["data", "change"], columns="method", values="error")
    behind = 100 * (errors["default"] - errors.drop(columns="default").min(axis=1)).sort_values()
    assert f"On {len(behind)} held-out tasks" in PROSE
    assert f"at worst {behind.iloc[-1]:.1f} points behind" in PROSE


def test_the_names_and_the_phrases_are_the_recorded_ones():
    runs = records.read("structure-default").set_index("given")[["error", "top_5"]]
    gain = 100 * (runs.loc["names"] - runs.loc["nothing"])
    assert f"gains {-gain.error:.1f} points on WordNet, and {gain.top_5:.1f} in the top 5" in PROSE
    parts = records.read("text-phrases").pivot(index="data", columns="phrases")
    right, sizes = parts["accuracy"], parts["examples"]
    overall = ((right * sizes).sum(axis=1) / sizes.sum(axis=1)).mean()
    new, repeated = right.mean()
    cell = f"| {overall:.1%}; {new:.1%} on new phrases, {repeated:.1%} on repeated ones |"
    assert cell in row("AskAPatient")


def test_the_race_on_aloi_is_the_recorded_one():
    we, they = races.typical(records.read("speed-duel")).itertuples()
    contest = records.read("speed-strong")
    softmax = races.lead(contest).iloc[races.enough(records.read("speed-strong-tuning"))]
    gaussians = races.typical(contest).loc[races.GAUSSIANS]
    for name, run in {"|": we, "LIBLINEAR": they, "softmax": softmax, "linear,": gaussians}.items():
        assert f"{name} {run.error:.1%} in {run.seconds:.1f} s" in row("ALOI")


def test_the_findings_have_the_recorded_figures():
    ratio = synthetic.summarise(records.read("rates"))["ratio"].max()
    assert f"reaches {ratio:.0%} of the sharp bounds" in PROSE
    vectors = records.read("aloi-support").query("per_class == 0 and among == k")
    svm = vectors.loc[vectors["k"].idxmax()]
    bound = essential_bound(svm["essential"], svm["m"])
    assert f"by {bound:.0%} against a true {svm['test_error']:.1%}" in PROSE


def test_the_records_are_from_one_run_if_the_readme_says_so():
    assert ("by one run" in PROSE) == provenance.published_run().startswith("All ")


def test_the_setups_have_the_recorded_errors(load_chapter):
    aloi = load_chapter("aloi", until="summary")
    errors = aloi.final(aloi.summary).pivot(index="method", columns="constants", values="error")
    for run in errors.dropna(subset="tuned").itertuples():
        poster = f" {run.poster:.1%}" if run.poster > 0 else ""
        assert row(run.Index).endswith(f"| {run.tuned:.1%} |{poster} |")
