"""Writes the orders and customers that the jobs read."""

import numpy as np
import polars as pl

ORDERS, CUSTOMERS = 3_000_000, 200_000
random = np.random.default_rng(1)
orders = pl.DataFrame(
    {
        "order": np.arange(ORDERS),
        "customer": random.integers(0, CUSTOMERS, ORDERS),
        "amount": random.gamma(2, 30, ORDERS).round(2),
        "product": random.integers(0, 5000, ORDERS),
    }
).with_columns(product=pl.format("product-{}-standard", "product"))
orders.write_csv("orders.csv")
orders.write_parquet("orders.parquet")
customers = pl.DataFrame({"customer": np.arange(CUSTOMERS)}).with_columns(
    name=pl.format("Customer number {} of the harness", "customer"),
    address=pl.format(
        "{} Long Meadow Road, Apartment 12, Springfield, Northern District", "customer"
    ),
    country=pl.format("country-{}", pl.col("customer") % 40),
)
customers.write_csv("customers.csv")
customers.write_parquet("customers.parquet")
