//! Where the databases' SQL differs. Every name and value reaches a statement through here.

use std::fmt::Write;

use super::TableName;
use crate::data::{Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Postgres,
    MySql,
    Sqlite,
}

impl Dialect {
    /// SQLite would take a name in double quotes that matches nothing for text.
    pub fn name(self, name: &str) -> String {
        let quote = if self == Self::Postgres { "\"" } else { "`" };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    pub fn table(self, TableName(schema, name): &TableName) -> String {
        schema.iter().chain([name]).map(|part| self.name(part)).collect::<Vec<_>>().join(".")
    }

    /// Sessions set the modes in which a doubled quote is the only escape.
    pub fn text(self, text: &str) -> String {
        let mut out = String::new();
        self.print(Value::Text(text), &mut out);
        out
    }

    pub fn literal(self, value: Value<'_>) -> String {
        let mut out = String::new();
        self.print(value, &mut out);
        out
    }

    pub fn print(self, value: Value<'_>, out: &mut String) {
        match value {
            Value::Null => out.push_str("NULL"),
            Value::Int(_) | Value::Double(_) | Value::Decimal(_) | Value::Boolean(_) => value.print(out),
            // A view or a routine can change MySQL's mode, and hexadecimal reads the same in all.
            Value::Text(text) if self == Self::MySql && text.contains(['\\', '\0']) => {
                out.push_str("_utf8mb4 X'");
                text.bytes().for_each(|byte| _ = write!(out, "{byte:02x}"));
                out.push('\'');
            }
            Value::Text(text) => out.extend(["'", &text.replace('\'', "''"), "'"]),
            Value::DateTime(_) if self == Self::MySql => {
                self.print(Value::Text(value.to_string().replace('T', " ").trim_end_matches('Z')), out)
            }
            other => self.print(Value::Text(&other.to_string()), out),
        }
    }

    /// Each row has a schema, which is null for the default one, and a name.
    pub fn list_tables(self) -> &'static str {
        match self {
            Self::Postgres => {
                "SELECT CASE WHEN pg_table_is_visible(c.oid) THEN NULL ELSE n.nspname END AS owner, c.relname \
                 FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
                 WHERE c.relkind IN ('r', 'v', 'm', 'f', 'p') AND n.nspname !~ '^pg_' \
                 AND n.nspname <> 'information_schema' ORDER BY 1 NULLS FIRST, 2"
            }
            Self::MySql => {
                "SELECT IF(table_schema = DATABASE(), NULL, table_schema) AS owner, table_name \
                 FROM information_schema.tables WHERE table_schema = DATABASE() OR (DATABASE() IS NULL \
                 AND table_schema NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')) ORDER BY 1, 2"
            }
            Self::Sqlite => {
                "SELECT NULL, name FROM sqlite_schema WHERE type IN ('table', 'view') \
                 AND substr(name, 1, 7) <> 'sqlite_' ORDER BY 2"
            }
        }
    }

    fn in_mysql_catalog(self, TableName(schema, name): &TableName) -> String {
        let schema = schema.as_ref().map_or("DATABASE()".into(), |schema| self.text(schema));
        format!("table_schema = {schema} AND table_name = {}", self.text(name))
    }

    /// The columns of a table's primary key, in order.
    pub fn list_key(self, table: &TableName) -> String {
        match self {
            Self::Postgres => format!(
                "SELECT a.attname FROM pg_index i JOIN pg_attribute a ON a.attrelid = i.indrelid \
                 AND a.attnum = ANY(i.indkey) WHERE i.indrelid = to_regclass({}) AND i.indisprimary \
                 ORDER BY array_position(i.indkey::int2[], a.attnum)",
                self.text(&self.table(table))
            ),
            Self::MySql => format!(
                "SELECT column_name FROM information_schema.key_column_usage WHERE {} \
                 AND constraint_name = 'PRIMARY' ORDER BY ordinal_position",
                self.in_mysql_catalog(table)
            ),
            Self::Sqlite => {
                format!(
                    "SELECT name FROM pragma_table_info({}) WHERE pk > 0 ORDER BY pk",
                    self.text(&table.1)
                )
            }
        }
    }

    /// One row if the table exists, with a text in which its comment stands.
    pub fn find_comment(self, table: &TableName) -> String {
        match self {
            Self::Postgres => format!(
                "SELECT coalesce(obj_description(oid, 'pg_class'), '') FROM pg_class WHERE oid = to_regclass({})",
                self.text(&self.table(table))
            ),
            Self::MySql => {
                format!(
                    "SELECT table_comment FROM information_schema.tables WHERE {}",
                    self.in_mysql_catalog(table)
                )
            }
            Self::Sqlite => {
                format!("SELECT sql FROM sqlite_schema WHERE name = {} COLLATE NOCASE", self.text(&table.1))
            }
        }
    }

    /// `comment` is braid's own, with nothing in it to escape.
    pub fn create(self, table: &str, columns: &str, comment: &str) -> Vec<String> {
        match self {
            Self::Postgres => vec![
                format!("CREATE TABLE {table} ({columns})"),
                format!("COMMENT ON TABLE {table} IS '{comment}'"),
            ],
            Self::MySql => vec![format!(
                "CREATE TABLE {table} ({columns}) ENGINE InnoDB ROW_FORMAT DYNAMIC CHARSET utf8mb4 COMMENT '{comment}'"
            )],
            Self::Sqlite => vec![format!("CREATE TABLE {table} (/* {comment} */ {columns})")],
        }
    }

    /// Ids are equal only if their bytes are, and sort as they do in braid.
    pub fn id_type(self) -> &'static str {
        [
            "text COLLATE \"C\" PRIMARY KEY",
            "VARCHAR(768) COLLATE utf8mb4_bin PRIMARY KEY",
            "TEXT NOT NULL PRIMARY KEY",
        ][self as usize]
    }

    pub fn column_type(self, ty: &Type) -> &'static str {
        (match ty {
            Type::Int => ["bigint", "BIGINT", "INTEGER"],
            Type::Double => ["double precision", "DOUBLE", "REAL"],
            // SQLite would round a number to a double.
            Type::Decimal => ["numeric", "DECIMAL(57, 28)", "TEXT"],
            Type::Boolean => ["boolean", "BOOLEAN", "BOOLEAN"],
            Type::Date => ["date", "DATE", "DATE"],
            Type::DateTime => ["timestamptz", "DATETIME(6)", "DATETIME"],
            Type::Json | Type::List(_) | Type::Object(_) => ["jsonb", "JSON", "JSON TEXT"],
            Type::String | Type::Null => ["text", "LONGTEXT", "TEXT"],
        })[self as usize]
    }

    /// A value as text that compares byte by byte.
    pub fn exact_text(self, value: &str) -> String {
        match self {
            Self::Postgres => format!("({value})::text COLLATE \"C\""),
            Self::MySql => format!("CAST(CONVERT({value} USING utf8mb4) AS BINARY)"),
            Self::Sqlite => format!("CAST({value} AS TEXT) COLLATE BINARY"),
        }
    }

    /// Equality in which null is a value like any other.
    pub fn same(self, left: &str, right: &str) -> String {
        format!("({left} {} {right})", ["IS NOT DISTINCT FROM", "<=>", "IS"][self as usize])
    }
}
