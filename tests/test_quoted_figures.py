"""The results that the README and the manual quote, worded from the committed tables so that they cannot go stale."""

from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
TITLES = {"citeulike-a": "Citeulike-a", "ml-1m": "ML-1M", "pinterest": "Pinterest"}


def table(*names):
    return pd.concat([pd.read_csv(ROOT / "figures" / f"{name}.csv") for name in names], ignore_index=True)


def says(page, *phrases):
    text = " ".join((ROOT / page).read_text(encoding="utf-8").replace("−", "-").split())
    assert [phrase for phrase in phrases if phrase not in text] == []


def span(values, form):
    return f"{form.format(values.min())} to {form.format(values.max())}"


def clearly(rows, name):
    """How many intervals lie wholly above 0, and how many wholly below."""
    return (rows[f"{name}_low"] > 0).sum(), (rows[f"{name}_high"] < 0).sum()


def test_the_back_test():
    results, costs = table("next_period"), table("next_period_budgets")
    losses = costs[costs["budget"] == 0.02].set_index("dataset")["accuracy_loss"]
    for dataset, rows in results.set_index("method").groupby("dataset"):
        methods = ["Best-sellers", rows["ndcg"][rows["is_rule"]].idxmax(), *rows.index[~rows["is_rule"]]]
        cells = [f"{row.ndcg:.3f} / {row.discoveries:.3f}" for row in rows.loc[methods].itertuples()]
        says("README.md", f"| {dataset} | {' | '.join(cells)} | {losses[dataset]:.1%} |")

    rules, spent = results[results["is_rule"]], costs[costs["budget"] > 0]
    worst = spent.loc[(spent["accuracy_loss"] / spent["budget"]).idxmax()]
    timeless = table("next_period_signals").query("without == 'trend, recency, order'")
    says(
        "docs/novelty-budget.md",
        f"clearly lead in {clearly(rules, 'lead')[0]} of the {len(rules)} comparisons",
        f"in {spent['holds'].sum()} of {len(spent)} cases",
        f"{worst['dataset']}, which loses {worst['accuracy_loss']:.1%} on a budget of {worst['budget']:.0%}",
        f"costs {span(-timeless['ndcg'], '{:.0%}')} of the accuracy",
    )


def test_what_ppnw_gains_and_costs():
    rows = table("table3", "table4")
    gamma, base = rows[rows["method"].str.startswith("PPNW-G")], rows[rows["method"] == "base"]
    raised = (gamma["long_tail_change_low"] > 0) & (gamma["novelty_change_low"] > 0)
    costs = [
        span(runs["ndcg_change"][runs["method"].str.startswith(variant)], "{:+z.0f}%")
        for runs in (table("table3"), table("table3_whole_catalogue"))
        for variant in ("PPNW-G", "PPNW-BN")
    ]
    says(
        "README.md",
        f"in {raised.sum()} of {len(gamma)} table rows",
        "by {}, and the stronger PPNW-BN by {}. Over the whole catalogue, that is {}, and {}.".format(*costs),
        f"less the paper's is {span(base['hr'] - base['paper_hr'], '{:+.3f}')}",
    )


def test_what_the_deeper_models_add():
    parts, starts = table("model_parts").groupby("method"), table("warm_starts").groupby("model")
    overlaps = table("model_overlap").query("`with` == 'GMF, seed 0'").groupby("model")["overlap"]
    shares = table("cmn_inheritance").groupby("weighted")["share"]
    perceptron, memory = (parts.get_group(f"retrained without the {part}") for part in ("perceptron", "memory"))
    assert (clearly(perceptron, "ndcg_change"), clearly(memory, "ndcg_change")) == ((3, 0), (0, 0))
    says(
        "docs/reproduction.md",
        *(f"NDCG changes by {span(rows['ndcg_change'], '{:+.1f}%')}" for rows in (perceptron, memory)),
        *(span(overlap, "{:.0%}") for _, overlap in overlaps),
        *(span(shares.get_group(stage), "{:.0%}") for stage in ("the start only", "CMN only")),
        *(f"{model} {span(rows['ndcg_change'], '{:+.1f}%')}" for model, rows in starts),
    )


def test_the_frontier():
    points = table(*(f"frontier_points_{dataset}" for dataset in TITLES)).query("objective == 'long_tail'")
    for (dataset, protocol), rows in points.set_index("method").groupby(["dataset", "protocol"]):
        accuracy, name = ("hr", "Sampled HR") if protocol == "sampled" else ("ndcg", "Whole-catalogue NDCG")
        shown = rows.loc[["GMF+PPNW", "Best simple rule", "NovelRecommender", "Calibrated selection"]]
        cells = [
            f"{row[accuracy]:.3f} / {row['long_tail']:.3f} / {1000 * row['discoveries']:.0f}"
            for _, row in shown.iterrows()
        ]
        says("docs/frontier.md", f"| {TITLES[dataset]} | {name} | {' | '.join(cells)} |")

    matches = table("frontier_weightings").query("method == 'GMF+PPNW'")
    best = matches.loc[matches["rival"] == "Best simple rule", "outcome"]
    rescaled = matches.loc[(matches["rival"] == "Rescaling") & (matches["protocol"] == "whole catalogue"), "outcome"]
    tally = f"clearly loses {(best == 'loses').sum()} of {len(best)} matches and wins {(best == 'wins').sum()}"
    leads = table("frontier_leads").query("protocol == 'whole catalogue'")["lead"]
    levels = table("frontier_levels")
    at_level = (levels["NovelRecommender"] - levels["Best simple rule"])[levels["protocol"] == "whole catalogue"]
    steps = levels.loc[:, "Bonus alone":"Calibrated selection"].diff(axis=1)
    reordering, calibration, blending = (span(step, "{:+.3f}") for _, step in steps.iloc[:, 1:].items())
    says("README.md", tally, f"{span(100 * leads, '{:.0f}')} points more")
    says(
        "docs/frontier.md",
        tally,
        f"it wins {(rescaled == 'wins').sum()} of {len(rescaled)}",
        "{:.3f} on Citeulike-a, {:.3f} on ML-1M and {:.3f} on Pinterest".format(*leads),
        "they are {:.3f}, {:.3f} and {:.3f}".format(*at_level),
        f"L_Tail by {reordering}, calibration by {calibration}, and blending by {blending}",
    )

    def counts(method, protocols, metric):
        return clearly(points[(points["method"] == method) & points["protocol"].isin(protocols)], f"{metric}_gain")

    says(
        "docs/frontier.md",
        f"clearly more discoveries on {counts('NovelRecommender', ['whole catalogue'], 'discoveries')[0]} of the 3",
        f"clearly less tail on {counts('NovelRecommender', ['sampled'], 'long_tail')[1]} of the 3",
        f"clearly fewer discoveries on {counts('NovelRecommender', ['sampled'], 'discoveries')[1]}",
        f"in {counts('Calibrated selection', points['protocol'], 'long_tail')[0]} of the 6 rows",
        f"clearly more discoveries in {counts('Calibrated selection', points['protocol'], 'discoveries')[0]}",
    )


def test_the_second_paper():
    cases = table("unexpectedness_testable").query("protocol == 'whole catalogue' and not method.str.contains('GMF')")
    untestable = f"{(~cases['testable']).sum()} of the {len(cases)} cases"
    says("README.md", untestable)

    recalls = table("unexpectedness_table2", "unexpectedness_table3").set_index(["dataset", "method"])["recall"]
    fair = table("unexpectedness_fair_test").set_index(["dataset", "method"])
    for dataset, name in {"yelp": "Yelp", "tripadvisor": "TripAdvisor"}.items():
        predictors = cases[cases["dataset"] == dataset]
        cells = [
            span(recalls[dataset][predictors["method"]], "{:.2%}"),
            f"{recalls[dataset, 'Random']:.2%}",
            f"{fair.loc[(dataset, 'GMF'), 'recall']:.2%}",
            ", ".join(predictors["method"][predictors["testable"]]),
        ]
        says("docs/unexpectedness.md", f"| {name} | {' | '.join(cells)} |")

    card = table("scorecard_unexpectedness").set_index("claim")
    novelty = fair["novelty"].unstack()
    says(
        "docs/unexpectedness.md",
        untestable,
        card["evidence"]["At the authors' 0.1, it costs no RMSE or MAE"]
        .split(";")[0]
        .replace("adjusted", "changes by"),
        f"Nov_Score by {span(1 - novelty['Hull'] / novelty['GMF'], '{:.1%}')}",
        *(
            f"| {card['cases'][f'At equal accuracy, the hull gives more {hits}']} |"
            for hits in ("serendipity", "new hits", "discoveries")
        ),
    )
