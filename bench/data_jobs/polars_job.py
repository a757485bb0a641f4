import polars as pl

orders = pl.read_csv("orders.csv")
customers = pl.read_csv("customers.csv")
sales = orders.join(customers, on="customer")
label = pl.concat_str("name", "address", "product", separator=" | ")
sales = sales.with_columns(label=label)
totals = sales.group_by("country", "product").agg(pl.col("amount").sum())
print(totals.sort("amount", descending=True).head())
