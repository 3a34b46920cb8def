//! What a PromQL query reads, how far back it looks, and whether it is a condition.

use std::{
    collections::{BTreeMap, BTreeSet},
    iter, panic,
    time::Duration,
};

use promql_parser::{
    label::{MatchOp, Matcher},
    parser,
    parser::{BinaryExpr, Call, Expr, MatrixSelector, Offset, VectorSelector, token},
};

/// The parser and its tree recurse once for each level, and a chain of operators is as deep as it is long.
const MAX_OPERATIONS: usize = 300;

/// A query in standard PromQL.
pub struct Query<'a> {
    text: &'a str,
    root: Expr,
}

impl<'a> Query<'a> {
    /// The error completes the sentence "The query …".
    pub fn parse(text: &'a str) -> Result<Self, String> {
        if operations(text) > MAX_OPERATIONS {
            return Err(format!("has more than {MAX_OPERATIONS} brackets and operators"));
        }
        // The parser panics on a duration that is out of range, as in `up offset 1e20`.
        let parsed = panic::catch_unwind(|| parser::parse(text)).unwrap_or(Err("a duration is out of range".into()));
        let root = parsed.map_err(|fault| format!("is not valid PromQL: {fault}"))?;
        Ok(Self { text, root })
    }

    pub fn root(&self) -> &Expr {
        &self.root
    }

    /// Whether it gives numbers that can be drawn over time, and not a range of samples or a string.
    pub fn is_instant(&self) -> bool {
        matches!(self.root.value_type(), parser::value::ValueType::Vector | parser::value::ValueType::Scalar)
    }

    /// The series that it selects, each without any range.
    pub fn selectors(&self) -> Vec<&VectorSelector> {
        let mut found = Vec::new();
        for selector in self.nodes().filter_map(selector) {
            if !found.contains(&selector) {
                found.push(selector);
            }
        }
        found
    }

    /// How long before the moment of its evaluation it reads. `None` if `@` fixes a moment of its own.
    pub fn lookback(&self) -> Option<Duration> {
        lookback(&self.root)
    }

    /// The services that it reads, if each of its selectors names them outright by one of these labels.
    pub fn services(&self, labels: &[String]) -> Option<BTreeSet<String>> {
        // Dialects disagree on where a comment or a raw string ends, so another parser could see another selector.
        // `info` joins series that the query does not select.
        if self.text.contains(['#', '`']) || self.calls().any(|call| call.func.name == "info") {
            return None;
        }
        let mut services = BTreeSet::new();
        for VectorSelector { matchers, .. } in self.selectors() {
            let mut candidates = matchers.matchers.iter().filter(|matcher| labels.contains(&matcher.name));
            services.extend(candidates.find_map(named_values).filter(|_| matchers.or_matchers.is_empty())?);
        }
        Some(services)
    }

    /// Whether it can give a number when none of its selectors finds anything, as `x or vector(0)` does.
    pub fn fills_silence(&self) -> bool {
        self.calls().any(|call| ["vector", "scalar", "absent", "absent_over_time"].contains(&call.func.name))
            || self.calls().any(|call| call.args.is_empty())
    }

    /// The labels whose values it tests, or copies into other labels.
    pub fn labels_read(&self) -> Vec<&str> {
        let matchers = self.selectors().into_iter().map(|selector| &selector.matchers);
        let tested = matchers.flat_map(|all| all.matchers.iter().chain(all.or_matchers.iter().flatten()));
        let copied = self.calls().flat_map(|call| match call.func.name {
            "label_replace" => strings(call).into_iter().skip(2).take(1).collect(),
            "label_join" => strings(call).into_iter().skip(2).collect(),
            _ => Vec::new(),
        });
        tested.map(|matcher| matcher.name.as_str()).chain(copied).collect()
    }

    /// Whether it copies only a part of a label's value, such as the password in an address.
    pub fn cuts_labels(&self) -> bool {
        let cuts = |call: &Call| match strings(call)[..] {
            [_, replacement, _, pattern] => replacement.contains('$') && !["(.*)", "(.+)"].contains(&pattern),
            _ => true,
        };
        self.calls().filter(|call| call.func.name == "label_replace").any(cuts)
    }

    /// Whether its outermost operator drops the series that do not meet a comparison, as an alert's rule does.
    pub fn is_condition(&self) -> bool {
        matches!(unbracketed(&self.root), Expr::Binary(binary) if is_filter(binary))
    }

    /// What an alert's rule measures, the operator, and the number, if that is all that it is.
    pub fn threshold(&self) -> Option<(String, String, f64)> {
        let Expr::Binary(binary) = unbracketed(&self.root) else { return None };
        let Expr::NumberLiteral(number) = unbracketed(&binary.rhs) else { return None };
        (is_filter(binary) && number.val.is_finite())
            .then(|| (unbracketed(&binary.lhs).to_string(), binary.op.to_string(), number.val))
    }

    /// Whether all of its result is computed from a condition, as in `count(up == 0)`. It then gives no data, and not
    /// zero, when nothing meets the condition.
    pub fn rests_on_condition(&self) -> bool {
        rests_on_condition(&self.root)
    }

    fn calls(&self) -> impl Iterator<Item = &Call> {
        self.nodes().filter_map(|node| if let Expr::Call(call) = node { Some(call) } else { None })
    }

    fn nodes(&self) -> impl Iterator<Item = &Expr> {
        let mut waiting = vec![&self.root];
        iter::from_fn(move || waiting.pop().inspect(|node| waiting.extend(children(node).into_iter().rev())))
    }
}

/// Whether the text falls into PromQL's tokens, which other dialects share.
pub fn check_tokens(text: &str) -> Result<(), String> {
    parser::lexer(text).map(drop)
}

/// A value as it stands between double quotes.
pub fn escape(value: &str) -> String {
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n").replace('\u{fffd}', r"\ufffd")
}

/// A pattern that matches this value and no other.
pub fn literally(value: &str) -> String {
    value.chars().flat_map(|c| r"\.+*?()|[]{}^$".contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// PromQL takes a label's name with dots only in quotes.
pub fn label(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", escape(name)) }
}

/// `{code="500",job="api"}`, or nothing if there are no labels.
pub fn braces(labels: &BTreeMap<String, String>) -> String {
    let pairs: Vec<_> = labels.iter().map(|(name, value)| format!("{}=\"{}\"", label(name), escape(value))).collect();
    if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) }
}

/// No fewer than the levels of its tree. What stands in strings is counted too, which only errs on the safe side.
fn operations(text: &str) -> usize {
    let is_operator = |word: &&str| ["and", "or", "unless", "atan2"].iter().any(|name| word.eq_ignore_ascii_case(name));
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(is_operator);
    let comparisons = text.matches("==").count() + text.matches("!=").count();
    text.matches(['(', '[', '+', '-', '*', '/', '%', '^', '<', '>']).count() + comparisons + words.count()
}

/// The parser's own walk passes over an aggregation's parameter, where `topk(scalar(x), y)` hides a selector.
fn children(node: &Expr) -> Vec<&Expr> {
    match node {
        Expr::Aggregate(aggregate) => aggregate.param.iter().chain([&aggregate.expr]).map(Box::as_ref).collect(),
        Expr::Unary(unary) => vec![&unary.expr],
        Expr::Binary(binary) => vec![&binary.lhs, &binary.rhs],
        Expr::Paren(paren) => vec![&paren.expr],
        Expr::Subquery(subquery) => vec![&subquery.expr],
        Expr::Call(call) => call.args.args.iter().map(Box::as_ref).collect(),
        Expr::Extension(extension) => extension.expr.children().iter().collect(),
        Expr::NumberLiteral(_) | Expr::StringLiteral(_) | Expr::VectorSelector(_) | Expr::MatrixSelector(_) => vec![],
    }
}

/// The strings among a call's arguments, in their order.
fn strings(call: &Call) -> Vec<&str> {
    let arguments = call.args.args.iter().map(|argument| unbracketed(argument));
    arguments
        .filter_map(|node| if let Expr::StringLiteral(text) = node { Some(text.val.as_str()) } else { None })
        .collect()
}

fn unbracketed(mut node: &Expr) -> &Expr {
    while let Expr::Paren(paren) = node {
        node = &paren.expr;
    }
    node
}

fn selector(node: &Expr) -> Option<&VectorSelector> {
    match node {
        Expr::VectorSelector(selector) | Expr::MatrixSelector(MatrixSelector { vs: selector, .. }) => Some(selector),
        _ => None,
    }
}

fn lookback(node: &Expr) -> Option<Duration> {
    let (range, offset, at) = match node {
        Expr::VectorSelector(selector) => (Duration::ZERO, &selector.offset, &selector.at),
        Expr::MatrixSelector(MatrixSelector { vs, range }) => (*range, &vs.offset, &vs.at),
        Expr::Subquery(subquery) => (subquery.range, &subquery.offset, &subquery.at),
        _ => (Duration::ZERO, &None, &None),
    };
    let own = match offset {
        Some(Offset::Pos(offset)) => range.saturating_add(*offset),
        Some(Offset::Neg(_)) | None => range,
    };
    let inner =
        children(node).into_iter().try_fold(Duration::ZERO, |longest, child| Some(longest.max(lookback(child)?)));
    inner.filter(|_| at.is_none()).map(|inner| inner.saturating_add(own))
}

/// The only values that a matcher lets through: `="a"`, or `=~"a|b"` with nothing but plain names in it.
fn named_values(matcher: &Matcher) -> Option<Vec<String>> {
    let is_plain = |name: &String| name.chars().all(|c| c.is_alphanumeric() || "_-:/".contains(c));
    let values: Vec<_> = match matcher.op {
        MatchOp::Equal => vec![matcher.value.clone()],
        MatchOp::Re(_) => Some(matcher.value.split('|').map(String::from).collect::<Vec<_>>())
            .filter(|names| names.iter().all(is_plain))?,
        MatchOp::NotEqual | MatchOp::NotRe(_) => return None,
    };
    // An empty value matches every series that lacks the label.
    values.iter().all(|value| !value.is_empty()).then_some(values)
}

fn is_filter(binary: &BinaryExpr) -> bool {
    // `x >= 0` is how people drop NaN, and it keeps every measurement.
    let keeps_all = binary.op.id() == token::T_GTE && matches!(&*binary.rhs, Expr::NumberLiteral(n) if n.val == 0.0);
    binary.op.is_comparison_operator() && !binary.return_bool() && !keeps_all
}

fn rests_on_condition(node: &Expr) -> bool {
    match node {
        Expr::Binary(binary) if is_filter(binary) => true,
        Expr::Binary(BinaryExpr { op, lhs, rhs, .. }) if op.id() == token::T_LOR => {
            rests_on_condition(lhs) && rests_on_condition(rhs)
        }
        // A condition on the right, as in `a / (b > 0)`, is a guard.
        Expr::Binary(BinaryExpr { lhs, rhs, .. }) => {
            rests_on_condition(if matches!(**lhs, Expr::NumberLiteral(_)) { rhs } else { lhs })
        }
        Expr::Call(call) if call.func.name.starts_with("absent") => true,
        _ => children(node).into_iter().any(rests_on_condition),
    }
}
