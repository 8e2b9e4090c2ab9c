//! Columns as Arrow arrays.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Date32Array, Decimal128Array, Decimal256Array, Float64Array, Int64Array,
    ListArray, RecordBatch, StringArray, StructArray, TimestampMicrosecondArray,
};
use arrow_buffer::{NullBuffer, OffsetBuffer, i256};
use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef, TimeUnit, extension::Json};

use crate::{
    data::{Column, Error, Field, Result, Type, Values},
    query::Table,
};

/// The most digits that a field's decimals have before their point, and after it. Each of braid's
/// decimals has its own scale, and an Arrow column has one for all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Digits(pub u32, pub u32);

impl Digits {
    pub fn of(column: &Column) -> Self {
        match column.values() {
            Values::Decimals(decimals) => decimals.iter().fold(Self::default(), |most, decimal| {
                let all = decimal.mantissa().unsigned_abs().checked_ilog10().map_or(0, |log| log + 1);
                most.and(Self(all.saturating_sub(decimal.scale()), decimal.scale()))
            }),
            Values::List { items, .. } => Self::of(items),
            Values::Object(members) => members.iter().map(Self::of).fold(Self::default(), Self::and),
            _ => Self::default(),
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.max(other.1))
    }
}

pub fn has_decimals(ty: &Type) -> bool {
    *ty.innermost() == Type::Decimal || ty.fields().iter().any(|field| has_decimals(&field.ty))
}

fn field(name: &str, ty: &Type, digits: Digits) -> ArrowField {
    let arrow = match ty {
        Type::Int => DataType::Int64,
        Type::Double => DataType::Float64,
        Type::Boolean => DataType::Boolean,
        Type::Date => DataType::Date32,
        Type::DateTime => DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
        Type::Decimal if digits.0 + digits.1 <= 38 => DataType::Decimal128(38, digits.1 as i8),
        Type::Decimal => DataType::Decimal256(76, digits.1 as i8),
        Type::List(item) => DataType::List(Arc::new(field("element", item, digits))),
        Type::Object(members) => {
            DataType::Struct(members.iter().map(|each| field(each.label(), &each.ty, digits)).collect())
        }
        Type::Json => {
            return ArrowField::new(name, DataType::Utf8, true).with_extension_type(Json::default());
        }
        Type::String | Type::Null => DataType::Utf8,
    };
    ArrowField::new(name, arrow, true)
}

pub fn schema(fields: &[Field], digits: &[Digits]) -> SchemaRef {
    let fields = fields.iter().zip(digits).map(|(each, digits)| field(each.label(), &each.ty, *digits));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// None if a decimal has more digits than the type was made for.
fn array(column: &Column, ty: &DataType) -> Option<ArrayRef> {
    let has_values = column.states().iter().map(|state| state.has_value());
    let nulls = has_values.clone().any(|has| !has).then(|| has_values.collect::<NullBuffer>());
    let words = || column.words().iter().copied();
    Some(match (column.values(), ty) {
        (Values::Text(texts), _) => {
            i32::try_from(texts.joined().len()).ok()?;
            let offsets = OffsetBuffer::from_lengths(texts.lengths().map(|length| length as usize));
            Arc::new(StringArray::try_new(offsets, texts.joined().as_bytes().into(), nulls).ok()?)
        }
        (
            Values::Decimals(decimals),
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale),
        ) => {
            let scaled = decimals.iter().map(|decimal| {
                let factor = 10_i128.checked_pow((*scale as u32).checked_sub(decimal.scale())?)?;
                i256::from_i128(decimal.mantissa()).checked_mul(i256::from_i128(factor))
            });
            if *precision == 38 {
                let values = scaled.map(|each| each?.to_i128()).collect::<Option<_>>()?;
                Arc::new(Decimal128Array::new(values, nulls).with_data_type(ty.clone()))
            } else {
                Arc::new(
                    Decimal256Array::new(scaled.collect::<Option<_>>()?, nulls).with_data_type(ty.clone()),
                )
            }
        }
        (Values::List { ends, items }, DataType::List(item)) => {
            let offsets =
                OffsetBuffer::new([0].into_iter().chain(ends.iter().map(|&end| end as i32)).collect());
            Arc::new(ListArray::try_new(item.clone(), offsets, array(items, item.data_type())?, nulls).ok()?)
        }
        (Values::Object(members), DataType::Struct(fields)) => {
            let arrays = members.iter().zip(fields).map(|(member, field)| array(member, field.data_type()));
            Arc::new(
                StructArray::try_new_with_length(
                    fields.clone(),
                    arrays.collect::<Option<_>>()?,
                    nulls,
                    column.len(),
                )
                .ok()?,
            )
        }
        (_, DataType::Float64) => {
            Arc::new(Float64Array::new(words().map(|bits| f64::from_bits(bits as u64)).collect(), nulls))
        }
        (_, DataType::Boolean) => Arc::new(BooleanArray::new(words().map(|word| word != 0).collect(), nulls)),
        (_, DataType::Date32) => Arc::new(Date32Array::new(words().map(|days| days as i32).collect(), nulls)),
        (_, DataType::Timestamp(..)) => {
            Arc::new(TimestampMicrosecondArray::new(words().collect(), nulls).with_data_type(ty.clone()))
        }
        _ => Arc::new(Int64Array::new(words().collect(), nulls)),
    })
}

pub fn batch(table: &Table, schema: &SchemaRef) -> Result<RecordBatch> {
    let arrays = table.columns.iter().zip(schema.fields()).map(|(column, field)| {
        array(column, field.data_type())
            .ok_or_else(|| Error::input(format!("a value of `{}` is too large to write", field.name())))
    });
    RecordBatch::try_new(schema.clone(), arrays.collect::<Result<_>>()?)
        .map_err(|cause| Error::input("the records cannot be written").caused_by(cause))
}
