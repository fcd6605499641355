//! Training on every core, without races.
//!
//! The nodes are dealt into [`PARTS`] sets, and the inputs go by in random order, [`PARTS`] teams
//! at a time. In each of [`PARTS`] rounds every team trains with a different set (after Gemulla et
//! al. 2011). No two threads touch one vector, so the result is that of one thread.

use ndarray::Array2;
use rand::seq::SliceRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::epoch::Epoch;
use super::step::Nodes;
use super::{Settings, at_least, floats};
use crate::simd::{F32x8, with_simd};
use crate::text::huffman::{Tally, Tree, Turns};
use crate::{Control, Result};

/// The most threads that can train at once. It is fixed, since the result depends on it.
const PARTS: usize = 16;

/// About how many turns a team holds at once.
const TEAM_TURNS: usize = 1 << 17;

/// The learning rate at the start and at the end.
const RATES: [f32; 2] = [0.025, 0.0001];

type Input<'a> = (usize, &'a mut [F32x8]);

/// A team's turns at one set of nodes.
#[derive(Default, Clone)]
struct Lesson {
    turns: Vec<Turns>,
    /// Where the turns of each input end.
    ends: Vec<usize>,
}

/// Trains on `corpus`, and returns the vectors of the words and of the tree's nodes.
pub(super) fn train(
    corpus: &[Vec<u32>],
    tree: &Tree,
    keep: &[f32],
    settings: &Settings,
    control: &Control,
) -> Result<[Array2<f32>; 2]> {
    let (words, dims) = (keep.len(), settings.dims);
    let stride = dims.div_ceil(8);
    let chances = corpus.iter().flatten().map(|&word| keep[word as usize]);
    let kept = chances.map(f64::from).sum::<f64>() as usize;
    at_least("tokens that sample keeps in an epoch", kept)?;
    let _memory = control.reserve(
        (4 * words + corpus.len()) * (stride * size_of::<F32x8>() + size_of::<Input>())
            + kept * Epoch::TOKEN_BYTES
            + 2 * PARTS * TEAM_TURNS.min(kept * settings.window) * size_of::<Turns>(),
    )?;

    let mut random = ChaCha8Rng::seed_from_u64(settings.seed);
    let mut vectors = vec![F32x8::ZERO; (words + corpus.len()) * stride];
    for vector in vectors.chunks_exact_mut(stride) {
        let elements: &mut [f32] = bytemuck::cast_slice_mut(vector);
        elements[..dims].fill_with(|| random.random_range(-1.0..1.0) / dims as f32);
    }
    let set = |_| Nodes::zeros(tree.nodes().div_ceil(PARTS), stride);
    let mut sets: Vec<Nodes> = (0..PARTS).map(set).collect();
    let mut inputs: Vec<Input> = vectors.chunks_exact_mut(stride).enumerate().collect();
    let mut lessons = vec![vec![Lesson::default(); PARTS]; PARTS];

    for number in 0..settings.epochs {
        let epoch = Epoch::draw(corpus, keep, settings.window, &mut random);
        inputs.shuffle(&mut random);
        let mut teams = teams(&mut inputs, &epoch);
        let batches = teams.len() / PARTS;
        for (batch, teams) in teams.chunks_mut(PARTS).enumerate() {
            let done = (number as f32 + batch as f32 / batches as f32) / settings.epochs as f32;
            control.set_progress(done.into());
            let rate = RATES[0] + (RATES[1] - RATES[0]) * done;
            (teams.par_iter().zip(&mut lessons).with_max_len(1))
                .for_each(|(team, lessons)| with_simd!(prepare(team, &epoch, tree, lessons)));
            for round in 0..PARTS {
                control.check()?;
                let mut dealt: Vec<_> = sets.iter_mut().enumerate().collect();
                dealt.rotate_left(round);
                let pairs = teams.par_iter_mut().zip(&lessons).zip(dealt);
                pairs
                    .with_max_len(1)
                    .for_each(|((team, lessons), (set, nodes))| {
                        with_simd!(study(team, &lessons[set], nodes, rate));
                    });
            }
        }
    }

    let node = |node: usize| sets[node % PARTS].vector((node / PARTS) as u32);
    Ok([
        matrix(vectors.chunks_exact(stride).take(words), dims),
        matrix((0..tree.nodes()).map(node), dims),
    ])
}

fn matrix<'a>(rows: impl ExactSizeIterator<Item = &'a [F32x8]>, dims: usize) -> Array2<f32> {
    let shape = (rows.len(), dims);
    let elements = rows.flat_map(|row| floats(row, dims)).copied().collect();
    Array2::from_shape_vec(shape, elements).expect("rows of one length")
}

/// Cuts the inputs into teams of about equal work, a multiple of [`PARTS`] of them.
fn teams<'a, 'b>(mut inputs: &'a mut [Input<'b>], epoch: &Epoch) -> Vec<&'a mut [Input<'b>]> {
    let work = |input: &Input| epoch.work(input.0) + 1;
    let total: usize = inputs.iter().map(work).sum();
    let count = total.div_ceil(PARTS * TEAM_TURNS) * PARTS;
    let mut done = 0;
    let mut team = |number: usize| {
        let mut size = 0;
        while done < total * number / count {
            done += work(&inputs[size]);
            size += 1;
        }
        inputs.split_off_mut(..size).expect("counted above")
    };
    (1..=count).map(&mut team).collect()
}

#[inline(always)]
fn prepare(team: &[Input], epoch: &Epoch, tree: &Tree, lessons: &mut [Lesson]) {
    let mut tally = Tally::new(tree);
    for lesson in &mut *lessons {
        lesson.turns.clear();
        lesson.ends.clear();
    }
    for (input, _) in team {
        epoch.tally(*input, &mut tally);
        tally.drain(|turns| {
            let node = turns.node / PARTS as u32;
            let lesson = &mut lessons[turns.node as usize % PARTS];
            lesson.turns.push(Turns { node, ..turns });
        });
        for lesson in &mut *lessons {
            lesson.ends.push(lesson.turns.len());
        }
    }
}

#[inline(always)]
fn study(team: &mut [Input], lesson: &Lesson, nodes: &mut Nodes, rate: f32) {
    nodes.measure();
    let mut start = 0;
    for ((_, vector), &end) in team.iter_mut().zip(&lesson.ends) {
        if start < end {
            nodes.train(vector, &lesson.turns[start..end], rate);
        }
        start = end;
    }
}
