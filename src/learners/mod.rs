//! The learners, a file each, and their registry. Each has a twin in `shaders/learners`.

pub(crate) mod covariance_fields;
pub(crate) mod ensemble_head;
pub(crate) mod family;
mod gradient;
pub(crate) mod kernel_variant;
pub(crate) mod state_layout;

pub use family::Family;
use family::Learner;
pub(crate) use mlp::NetworkUpdate;

use crate::error::{Result, unknown};

/// Calls generic code with the type of a learner that is known only at run time.
pub(crate) trait Visitor {
    fn visit<L: Learner>(self);
}

macro_rules! registry {
    ($($module:ident :: $learner:ident,)*) => {
        $(mod $module;)*

        /// Every family of learners.
        pub static FAMILIES: &[Family] = &[$($module::$learner::FAMILY),*];

        pub(crate) fn visit(family: &Family, visitor: impl Visitor) {
            match family.name {
                $(stringify!($module) => visitor.visit::<$module::$learner>(),)*
                name => unreachable!("{name} is not the name of its file"),
            }
        }
    };
}

registry! {
    sgd::Sgd,
    adam::Adam,
    adagrad::Adagrad,
    nlms::Nlms,
    autostep::Autostep,
    rls::Rls,
    kalman::Kalman,
    laplace::Laplace,
    mlp::Mlp,
}

/// The family with this name.
pub fn family(name: &str) -> Result<&'static Family> {
    let found = FAMILIES.iter().find(|family| family.name == name);
    found.ok_or_else(|| unknown("learner", name, FAMILIES.iter().map(|family| family.name)))
}
