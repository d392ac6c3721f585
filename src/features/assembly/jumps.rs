//! Tells a reset that nothing marks from a step of the system.
//!
//! A linear model of the change is fitted to the calmest steps. A reset surprises it, as an impact
//! does too. But only a reset also takes most dimensions as far as their own spread, and lands
//! where it does wherever it started.

use crate::format::stored;
use crate::math::least_squares::LeastSquares;
use crate::math::linear::product;
use crate::math::random::mix;

/// The share of steps that are taken as usual. So episodes must be over ten steps long.
const USUAL: f64 = 0.9;
const REFITS: usize = 3;
/// A step is surprising if the geometric mean of its errors is over this many usual ones.
const SURPRISING: f64 = 3.0;
/// A dimension goes far if its error is over this share of its deviation, and its change over this
/// many usual ones. An impact reverses a velocity, but moves no position further than usual.
const FAR: f64 = 0.25;
const FAST: f64 = 1.5;
/// Fewer jumps than this are left as they are, since they show no pattern.
const FEWEST_JUMPS: usize = 3;
const CALM_STEPS: usize = 3;
/// The multiplications that one fit may take.
const FIT_WORK: usize = 1 << 26;

/// A transition without a missing value.
#[derive(Clone, Copy)]
pub struct Step<'a> {
    pub state: &'a [f64],
    pub action: &'a [f64],
    pub next: &'a [f64],
}

/// `weights` has a row for each dimension, over the centred state and action and then a constant.
/// Of each dimension, `usual_changes` and `usual_errors` have what a tenth of the steps exceed.
pub type JumpRule = stored::JumpRule;

impl JumpRule {
    /// Nothing if the steps are too few for their size.
    pub fn fit(steps: &[Step]) -> Option<Self> {
        let Step { state, action, .. } = steps.first()?;
        let (states, inputs) = (state.len(), state.len() + action.len() + 1);
        if steps.len() < 10 * inputs + 20 {
            return None;
        }
        let count = (FIT_WORK / (inputs * inputs)).clamp(4 * inputs, 20_000).min(steps.len());
        let steps = spread_over(steps, count);
        let mean =
            |of: &dyn Fn(&Step) -> f64| steps.iter().map(of).sum::<f64>() / steps.len() as f64;
        let input =
            |step: &Step, at: usize| *step.state.iter().chain(step.action).nth(at).unwrap_or(&0.0);
        let centres: Vec<f64> = (0..inputs - 1).map(|at| mean(&|step| input(step, at))).collect();
        let deviation = |at: usize| mean(&|step| (step.state[at] - centres[at]).powi(2)).sqrt();
        let mut rule = Self {
            deviations: (0..states).map(deviation).collect(),
            centres,
            weights: vec![0.0; states * inputs],
            usual_changes: Vec::new(),
            usual_errors: Vec::new(),
            takes_all_surprises: false,
        };
        rule.usual_changes = rule.error_quantiles(&steps, USUAL);
        rule.usual_errors = rule.usual_changes.clone();
        for _ in 0..REFITS {
            let surprises: Vec<f64> = steps.iter().map(|&step| rule.surprise(step)).collect();
            let most = quantile(surprises.clone(), USUAL);
            let mut fit = LeastSquares::new(inputs, states);
            for (&step, _) in steps.iter().zip(surprises).filter(|(_, surprise)| *surprise <= most)
            {
                fit.add(
                    &rule.inputs(step),
                    step.next.iter().zip(step.state).map(|(to, from)| to - from),
                );
            }
            rule.weights = fit.solve();
            // Where the model is exact, rounding must surprise nobody.
            let errors = rule.error_quantiles(&steps, USUAL).into_iter().zip(&rule.usual_changes);
            rule.usual_errors = errors.map(|(error, change)| error.max(1e-3 * change)).collect();
        }
        Some(rule)
    }

    /// The rule, if `steps` have resets among them. So many `environments` take turns in them.
    pub fn confirmed_by(mut self, steps: &[Step], environments: usize) -> Option<Self> {
        let surprises: Vec<bool> =
            steps.iter().map(|&step| self.surprise(step) > SURPRISING).collect();
        let surprising = (0..steps.len()).filter(|&place| surprises[place]);
        let (far, near): (Vec<usize>, Vec<usize>) =
            surprising.partition(|&place| self.goes_far(steps[place]));
        // Then the rest are resets too, that happened to land nearby.
        self.takes_all_surprises = far.len() > near.len();
        // Calm steps follow a reset, but a system that has changed goes on surprising.
        let lasting = far.iter().filter(|&&place| {
            (1..=CALM_STEPS).any(|later| surprises.get(place + later * environments) == Some(&true))
        });
        let are_isolated = 4 * lasting.count() < far.len();
        let jumps: Vec<Step> = far.iter().map(|&place| steps[place]).collect();
        (jumps.len() >= FEWEST_JUMPS && are_isolated && !self.land_by_their_start(&jumps))
            .then_some(self)
    }

    /// `row` and `next` each begin with a state.
    pub fn is_jump(&self, row: &[f64], action: &[f64], next: &[f64]) -> bool {
        let states = self.deviations.len();
        let step = Step { state: &row[..states], action, next: &next[..states] };
        self.surprise(step) > SURPRISING && (self.takes_all_surprises || self.goes_far(step))
    }

    /// The median error in deviations, averaged over the dimensions.
    pub fn typical_error(&self, steps: &[Step]) -> f64 {
        let errors = self.error_quantiles(&spread_over(steps, 2000), 0.5);
        let shares = errors.iter().zip(&self.deviations).filter(|(_, deviation)| **deviation > 0.0);
        shares.map(|(error, deviation)| error / deviation).sum::<f64>() / errors.len() as f64
    }

    /// The geometric mean of a step's errors over the usual ones, each taken as at least 1.
    pub fn surprise(&self, step: Step) -> f64 {
        let errors = self.errors(step).into_iter().zip(&self.usual_errors);
        let ratios =
            errors.filter(|(_, usual)| **usual > 0.0).map(|(error, usual)| error.abs() / usual);
        let (count, sum) =
            ratios.fold((0.0, 0.0), |(count, sum), ratio| (count + 1.0, sum + ratio.max(1.0).ln()));
        (sum / f64::max(count, 1.0)).exp()
    }

    fn goes_far(&self, step: Step) -> bool {
        let errors = self.errors(step);
        let varying = (0..errors.len()).filter(|&at| self.deviations[at] > 0.0);
        let far = varying.clone().filter(|&at| {
            errors[at].abs() > FAR * self.deviations[at]
                && (step.next[at] - step.state[at]).abs() > FAST * self.usual_changes[at]
        });
        2 * far.count() > varying.count()
    }

    /// Whether where the jumps end is clearly correlated with where they began, as for shocks.
    fn land_by_their_start(&self, jumps: &[Step]) -> bool {
        let mut products = vec![0.0; jumps.len()];
        for (at, deviation) in
            self.deviations.iter().enumerate().filter(|(_, deviation)| **deviation > 0.0)
        {
            // Medians and bounded terms, since shocks have heavy tails.
            let from = quantile(jumps.iter().map(|jump| jump.state[at] / deviation).collect(), 0.5);
            let to = quantile(jumps.iter().map(|jump| jump.next[at] / deviation).collect(), 0.5);
            for (sum, jump) in products.iter_mut().zip(jumps) {
                *sum += (jump.state[at] / deviation - from).tanh()
                    * (jump.next[at] / deviation - to).tanh();
            }
        }
        products.iter().sum::<f64>() > 2.5 * product(&products, &products).sqrt()
    }

    fn inputs(&self, step: Step) -> Vec<f64> {
        let values = step.state.iter().chain(step.action).zip(&self.centres);
        values.map(|(value, centre)| value - centre).chain([1.0]).collect()
    }

    fn errors(&self, step: Step) -> Vec<f64> {
        let inputs = self.inputs(step);
        let rows = self.weights.chunks(inputs.len()).zip(step.next.iter().zip(step.state));
        rows.map(|(weights, (to, from))| to - from - product(weights, &inputs)).collect()
    }

    /// Of each dimension's absolute errors.
    fn error_quantiles(&self, steps: &[Step], share: f64) -> Vec<f64> {
        let errors: Vec<Vec<f64>> = steps.iter().map(|&step| self.errors(step)).collect();
        let of =
            |at: usize| quantile(errors.iter().map(|errors| errors[at].abs()).collect(), share);
        (0..self.deviations.len()).map(of).collect()
    }
}

/// Up to `count` of the `items`, from all over. An even spacing could keep step with the episodes.
pub fn spread_over<T: Copy>(items: &[T], count: usize) -> Vec<T> {
    let stretches = items.chunks(items.len().div_ceil(count).max(1)).zip(0..);
    stretches.map(|(stretch, number)| stretch[mix(number) as usize % stretch.len()]).collect()
}

/// `values` must not be empty.
pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * share) as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
