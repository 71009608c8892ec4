//! DataFusion as both roles set it up, once for each time zone in use.

use std::{collections::HashMap, sync::Arc};

use datafusion::{
    execution::{
        SessionState, SessionStateBuilder, SessionStateDefaults, TaskContext,
        runtime_env::RuntimeEnv,
    },
    optimizer::{Analyzer, Optimizer, analyzer::function_rewrite::ApplyFunctionRewrites},
    prelude::SessionConfig,
};
use parking_lot::Mutex;

use crate::{
    functions::Functions,
    zones::{LocalDays, ZonePlanner},
};

/// Rules that would hide from the planner what it hands to workers.
const UNWANTED_RULES: [&str; 4] = [
    "single_distinct_aggregation_to_group_by",
    "common_sub_expression_eliminate",
    "extract_leaf_expressions",
    "push_down_leaf_projections",
];

pub struct Session {
    pub state: SessionState,
    /// Made once, since making one copies every function.
    pub context: Arc<TaskContext>,
}

pub struct Sessions {
    functions: Functions,
    runtime: Arc<RuntimeEnv>,
    by_zone: Mutex<HashMap<String, Arc<Session>>>,
}

impl Sessions {
    pub fn new(functions: Functions, runtime: Arc<RuntimeEnv>) -> Self {
        Self { functions, runtime, by_zone: Mutex::default() }
    }

    pub fn functions(&self) -> &Functions {
        &self.functions
    }

    pub fn get(&self, timezone: &str) -> Arc<Session> {
        let mut by_zone = self.by_zone.lock();
        by_zone.entry(timezone.into()).or_insert_with(|| Arc::new(self.build(timezone))).clone()
    }

    /// It has no file formats and no table factories, so SQL can't name a file.
    fn build(&self, timezone: &str) -> Session {
        let mut config = SessionConfig::new().with_target_partitions(1);
        let options = config.options_mut();
        options.execution.time_zone = timezone.parse().ok();
        // Workers' columns may always be NULL, whatever the plan that they replace said.
        options.execution.skip_physical_aggregate_schema_check = true;
        // Even a sort of two rows sets this much aside. The pool leaves long ones room to merge.
        options.execution.sort_spill_reservation_bytes = 1 << 20;
        options.sql_parser.map_string_types_to_utf8view = false;

        let mut rules = Optimizer::new().rules;
        rules.retain(|rule| !UNWANTED_RULES.contains(&rule.name()));
        let mut scalars = SessionStateDefaults::default_scalar_functions();
        scalars.extend(self.functions.scalars().cloned());
        let mut aggregates = SessionStateDefaults::default_aggregate_functions();
        aggregates.extend(self.functions.aggregates().cloned());
        // The second pass sees the casts that type coercion adds.
        let local_days = Arc::new(ApplyFunctionRewrites::new(vec![Arc::new(LocalDays)]));
        let mut analyzers = Analyzer::new().rules;
        analyzers.insert(0, local_days.clone());
        analyzers.push(local_days);
        let mut planners = SessionStateDefaults::default_expr_planners();
        planners.insert(0, Arc::new(ZonePlanner));
        let state = SessionStateBuilder::new()
            .with_config(config)
            .with_runtime_env(self.runtime.clone())
            .with_analyzer_rules(analyzers)
            .with_optimizer_rules(rules)
            .with_expr_planners(planners)
            .with_scalar_functions(scalars)
            .with_higher_order_functions(SessionStateDefaults::default_higher_order_functions())
            .with_aggregate_functions(aggregates)
            .with_window_functions(SessionStateDefaults::default_window_functions())
            .with_table_function_list(SessionStateDefaults::default_table_functions())
            .build();
        Session { context: state.task_ctx(), state }
    }
}
