"""`jnn text`."""

import math
from argparse import Namespace

import pandas as pd

import jnn
from jnn.cli.model_file import exit_code, load_model, save_model
from jnn.cli.options import check_outputs, given
from jnn.cli.output import answer, as_csv, say
from jnn.data.text import read_text


def run(arguments: Namespace) -> int:
    """Learn a text, or use a model of one."""
    if arguments.action == "learn":
        return _learn(arguments)
    model, _ = load_model(arguments.model, jnn.LanguageModel)
    if arguments.action == "sample":
        settings = given(arguments, "length", "temperature")
        text = model.sample(arguments.prompt, key=arguments.seed, **settings)
        answer(arguments, {"text": text}, f"{text}\n")
    elif arguments.action == "next":
        best = model.likeliest(arguments.prompt, **given(arguments, "count"))
        table = pd.DataFrame(best, columns=["token", "probability"])
        answer(arguments, table, as_csv(table))
    else:
        perplexity = model.perplexity(read_text(arguments.file, arguments.encoding))
        answer(arguments, {"perplexity": perplexity}, f"Perplexity: {perplexity:.4g}\n")
    return 0


def _learn(arguments: Namespace) -> int:
    check_outputs(arguments)
    names = ("encoding", "level", "cell", "hidden", "layers", "epochs", "min_count")
    model = jnn.learn_text(arguments.file, key=arguments.seed, **given(arguments, *names))
    code = exit_code(model.fit)
    path = save_model(arguments.out, model, None, finished=not code)
    size, perplexity = len(model.vocabulary.tokens), math.exp(model.fit.validation_error or 0)
    say(f"Held-out perplexity: {perplexity:.4g}, among {size:,} {model.vocabulary.level}s.")
    facts = {"model": path, "vocabulary": size, "perplexity": perplexity}
    answer(arguments, facts | {"status": model.fit.status.value})
    return code
