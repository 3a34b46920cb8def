//! As much of Prometheus's API as the simulated services need: a query that names one of their
//! metrics is answered with that metric, from their own history.

use authority::Timestamp;
use axum::Json;
use serde_json::{Value, json};

use super::Demo;
use crate::{Result, web::Fields};

pub fn query_range(demo: &Demo, form: &Fields) -> Result<Json<Value>> {
    let (start, end, step): (f64, f64, f64) = (form.required("start")?, form.required("end")?, form.required("step")?);
    let query: String = form.required("query")?;
    let moments =
        (0..1_000).map(|position| start + step * f64::from(position)).take_while(|seconds| *seconds <= end + 0.001);
    let sample = |seconds: f64| {
        let at = Timestamp::from_millis((seconds * 1_000.0).round() as i64);
        let value = demo.checkout.measure(&query, at).or(demo.pricing.measure(&query, at))?;
        Some(json!([seconds, format!("{value:.4}")]))
    };
    let values: Vec<_> = moments.filter_map(sample).collect();
    let series = (!values.is_empty()).then(|| json!({"metric": {}, "values": values}));
    Ok(Json(json!({"status": "success", "data": {"resultType": "matrix", "result": series.as_slice()}})))
}
