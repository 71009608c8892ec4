//! Parameters. Each becomes a literal in the parsed statement, so none is ever read as SQL.

mod literal;

use datafusion::sql::sqlparser::{
    ast::{Expr, Insert, SetExpr, Statement, Value, ValueWithSpan},
    tokenizer::Location,
};
use headcount_proto::{ipc, v1::QueryRequest};
use headcount_walk::Walk;
use prost::Message;
use tonic::Status;

const MAX_PARAMETERS: usize = 65_535;
/// In all the rows of one statement. A literal takes some hundreds of bytes.
const MAX_VALUES: usize = 1_000_000;

fn invalid(message: impl Into<String>) -> Status {
    Status::invalid_argument(message)
}

/// Puts the request's parameters in place of the statement's `?` or `$1`.
pub(crate) fn bind(statement: &mut Statement, request: &QueryRequest) -> Result<(), Status> {
    let rows = rows(request)?;
    let wanted = number(statement)?;
    let given = rows.first().map_or(wanted, Vec::len);
    if given != wanted {
        let message = format!("parameters: the statement takes {wanted}, and was given {given}");
        return Err(invalid(message));
    }
    if let [row] = rows.as_slice() {
        fill(statement, row);
        return Ok(());
    }
    let source = match statement {
        Statement::Insert(Insert { source: Some(source), .. }) if !rows.is_empty() => Some(source),
        _ => None,
    };
    let Some(SetExpr::Values(values)) = source.map(|source| source.body.as_mut()) else {
        return Err(invalid("give one row of parameters, or several to INSERT … VALUES"));
    };
    let pattern = std::mem::take(&mut values.rows);
    if pattern.iter().map(|row| row.len()).sum::<usize>() * rows.len() > MAX_VALUES {
        return Err(too_many());
    }
    for row in &rows {
        let mut filled = pattern.clone();
        filled.iter_mut().flat_map(|values| values.iter_mut()).for_each(|value| fill(value, row));
        values.rows.append(&mut filled);
    }
    Ok(())
}

/// The bytes that tell a repeat of a write from another write.
pub(crate) fn with_sql(request: &QueryRequest) -> Vec<u8> {
    let QueryRequest { sql, parameters, arrow_parameters, .. } = request.clone();
    QueryRequest { sql, parameters, arrow_parameters, ..Default::default() }.encode_to_vec()
}

fn too_many() -> Status {
    invalid(format!("a statement takes at most {MAX_VALUES} values: use a load for more"))
}

fn rows(request: &QueryRequest) -> Result<Vec<Vec<Expr>>, Status> {
    if request.parameters.len() > MAX_PARAMETERS {
        return Err(invalid(format!("a statement takes at most {MAX_PARAMETERS} parameters")));
    }
    if request.arrow_parameters.is_empty() {
        return Ok(vec![request.parameters.iter().map(literal::of_value).collect()]);
    }
    if !request.parameters.is_empty() {
        return Err(invalid("give parameters or arrow_parameters, not both"));
    }
    let unusable = |error| invalid(format!("cannot use the parameters: {error}"));
    let (schema, batches) = ipc::decode(request.arrow_parameters.clone()).map_err(unusable)?;
    let count = batches.iter().map(|batch| batch.num_rows()).fold(0, usize::saturating_add);
    if count.saturating_mul(schema.fields().len().max(1)) > MAX_VALUES {
        return Err(too_many());
    }
    let mut rows = Vec::with_capacity(count);
    for batch in batches {
        let first = rows.len();
        rows.resize(first + batch.num_rows(), Vec::new());
        for column in batch.columns() {
            let literals = literal::of_array(column).map_err(unusable)?;
            rows[first..].iter_mut().zip(literals).for_each(|(row, literal)| row.push(literal));
        }
    }
    Ok(rows)
}

/// Spells every placeholder as `$N`, and says how many parameters there are.
pub(super) fn number(statement: &mut Statement) -> Result<usize, Status> {
    let (mut marks, mut highest, mut unknown) = (Vec::new(), 0, None);
    each_placeholder(statement, |name, at| match position(name) {
        Some(position) => highest = highest.max(position + 1),
        None if name == "?" => marks.push(at),
        None => unknown = Some(name.clone()),
    });
    if let Some(name) = unknown {
        return Err(invalid(format!("write a parameter as ? or $1, not {name}")));
    }
    if highest > 0 && !marks.is_empty() {
        return Err(invalid("write all the parameters as ?, or all as $1, $2 and so on"));
    }
    if highest.max(marks.len()) > MAX_PARAMETERS {
        return Err(invalid(format!("a statement takes at most {MAX_PARAMETERS} parameters")));
    }
    if marks.is_empty() {
        return Ok(highest);
    }
    // The tree is not walked in the order of the text.
    marks.sort();
    marks.dedup();
    each_placeholder(statement, |name, at| {
        *name = format!("${}", marks.partition_point(|mark| *mark <= at));
    });
    Ok(marks.len())
}

/// Which parameter a numbered placeholder is, from 0.
pub(super) fn placeholder(expr: &Expr) -> Option<usize> {
    match expr {
        Expr::Value(ValueWithSpan { value: Value::Placeholder(name), .. }) => position(name),
        _ => None,
    }
}

fn position(name: &str) -> Option<usize> {
    name.strip_prefix('$')?.parse::<usize>().ok()?.checked_sub(1)
}

fn each_placeholder(statement: &mut Statement, mut visit: impl FnMut(&mut String, Location)) {
    statement.walk_exprs(|expr| {
        if let Expr::Value(ValueWithSpan { value: Value::Placeholder(name), span }) = expr {
            visit(name, span.start);
        }
    });
}

fn fill(tree: &mut impl Walk, row: &[Expr]) {
    if row.is_empty() {
        return;
    }
    tree.walk_exprs(|expr| {
        if let Some(literal) = placeholder(expr).and_then(|position| row.get(position)) {
            *expr = literal.clone();
        }
        // Printed, as a view's definition is, two minus signs in a row would start a comment.
        if let Expr::UnaryOp { expr: operand, .. } = expr
            && matches!(**operand, Expr::UnaryOp { .. })
        {
            **operand = Expr::Nested(operand.clone());
        }
    });
}
