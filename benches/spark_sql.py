"""The job merge in Spark SQL. Its arguments are the folders of the inputs and of the output."""

import sys

from pyspark.sql import SparkSession

SHARED = "email string, phone string, company string, since date, orders bigint, balance double"
FIELDS = ["fullName", "email", "phone", "company", "since", "orders", "balance", "region"]


def main(inputs: str, output: str) -> None:
    spark = SparkSession.builder.config("spark.sql.shuffle.partitions", "4").getOrCreate()
    for name, names in [("west", "firstName string, lastName string"), ("east", "fullName string")]:
        spark.read.csv(f"{inputs}/{name}.csv", f"{names}, {SHARED}", header=True).createTempView(name)
    shared = ", ".join(FIELDS[1:-1])
    merged = ", ".join(f"coalesce(later.{field}, earlier.{field}) AS {field}" for field in FIELDS)
    spark.sql(f"""SELECT id, {merged}
        FROM (SELECT lower(email) AS id, concat(firstName, ' ', lastName) AS fullName, {shared}, 'west' AS region
            FROM west) earlier
        FULL JOIN (SELECT lower(email) AS id, fullName, {shared}, 'east' AS region FROM east) later USING (id)
    """).write.parquet(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
