//! Defines one test for each row of the table from which the support page is generated.

#[path = "../support/features.rs"]
mod table;

pub(crate) use table::Feature;

macro_rules! define_tests {
    ($($module:ident::$check:ident $common:tt { $($program:ident: $extra:tt,)+ })+) => {$(
        #[allow(non_snake_case, reason = "each test is named after its program")]
        mod $check {
            use super::Feature::*;

            $(#[test]
            fn $program() {
                let observed_features = crate::$module::$check(crate::harness::Program::$program);
                super::assert_observed(&[&$common[..], &$extra].concat(), &observed_features);
            })+
        }
    )+};
}
table::with_feature_tests!(define_tests);

#[track_caller]
fn assert_observed(expected_features: &[Feature], observed_features: &[Feature]) {
    let missing_features: Vec<_> =
        expected_features.iter().filter(|feature| !observed_features.contains(feature)).collect();
    assert!(missing_features.is_empty(), "{missing_features:?} not in {observed_features:?}");
}
