//! `doc2vec`: trains a model that gives texts and words vectors in one space.

use datafusion::common::Result;
use lacuna::text::{Doc2vec, Settings, Training};

use super::shared::text_model;
use crate::input::{Input, Shape};
use crate::operator::{
    Function, Kind, OptionSpec, Relation, Run, TEXT, Value, engine_error, if_too_few,
};

const USUAL_MIN_COUNT: u64 = Training::USUAL_MIN_COUNT;
const USUAL_SAMPLE: f64 = Training::USUAL_SAMPLE;

static DIMS: OptionSpec = OptionSpec {
    name: "dims",
    kind: Kind::Integer(1, 4096),
    default: Some(Value::Integer(300)),
    doc: "The length of the vectors.",
};

static WINDOW: OptionSpec = OptionSpec {
    name: "window",
    kind: Kind::Integer(1, 100),
    default: Some(Value::Integer(15)),
    doc: "How many words to either side count as a word's context.",
};

static EPOCHS: OptionSpec = OptionSpec {
    name: "epochs",
    kind: Kind::Integer(1, 100_000),
    default: Some(Value::Integer(40)),
    doc: "How many passes are made over the texts.",
};

static MIN_COUNT: OptionSpec = OptionSpec {
    name: "min_count",
    kind: Kind::Integer(1, i64::MAX),
    default: None,
    doc: "Leaves out the words that occur fewer times. By default 50, or less in a small corpus.",
};

static SAMPLE: OptionSpec = OptionSpec {
    name: "sample",
    kind: Kind::Number(0.0, 1.0),
    default: None,
    doc: "Thins out the words that are above this share of all tokens; 0 keeps them all. By \
          default 0.00001, or more in a small corpus.",
};

static SEED: OptionSpec = OptionSpec::seed("Makes the random choices of training.");

pub(super) static FUNCTION: Function = Function {
    name: "doc2vec",
    summary: "Trains a model that gives vectors to texts and words.",
    description: "\
        It is the model of top2vec: each text predicts its words, and each word those around it. \
        The words are those of `tokenize`. A notice says when defaults were fitted to a small \
        corpus.\n\n\
        The result is a model, and holds no text's vector: `embed` gives those, for the training \
        texts as for any others. Its rows with `kind = 'word'` are points that `nearest` can \
        search.",
    example: "\
SELECT kind, id, count, cardinality(embedding) AS dims
FROM doc2vec(example_papers(), dims => 16, epochs => 1)
LIMIT 3;",
    relations: &[Relation::new(
        "docs",
        |_| Shape::Texts,
        "`id` and `abstract` of the texts to learn from.",
    )],
    options: &[&DIMS, &WINDOW, &EPOCHS, &MIN_COUNT, &SAMPLE, &SEED, &TEXT],
    columns: text_model::COLUMNS,
    to_save_memory: "train on fewer texts, or with a higher min_count or fewer dims",
    check: |_, _| Ok(()),
    body,
};

fn body(run: &Run, inputs: &[Input]) -> Result<()> {
    let options = run.options();
    let training = Training {
        dims: options.count(&DIMS).unwrap_or_default(),
        window: options.count(&WINDOW).unwrap_or_default(),
        epochs: options.count(&EPOCHS).unwrap_or_default(),
        min_count: options.integer(&MIN_COUNT).map(|it| it as u64),
        sample: options.number(&SAMPLE),
        seed: options.seed(&SEED),
    };
    let remedy = "give docs more texts, lower min_count, or embed with pretrained =>";
    let model = run.step("training", |control| {
        Doc2vec::train(&inputs[0].texts(), &training, control)
            .map_err(|error| if_too_few(error, remedy, engine_error))
    })?;
    report_fitted_defaults(run, &training, &model.parts().settings);
    text_model::write(run, model.parts())
}

fn report_fitted_defaults(run: &Run, asked: &Training, used: &Settings) {
    let mut fitted = Vec::new();
    if asked.min_count.is_none() && used.min_count != USUAL_MIN_COUNT {
        fitted.push(format!(
            "min_count is {} instead of {USUAL_MIN_COUNT}",
            used.min_count
        ));
    }
    if asked.sample.is_none() && used.sample != USUAL_SAMPLE {
        fitted.push(format!(
            "sample is {} instead of {USUAL_SAMPLE}",
            used.sample
        ));
    }
    if !fitted.is_empty() {
        run.notice(&format!(
            "docs is a small corpus, so {}",
            fitted.join(", and ")
        ));
    }
}
