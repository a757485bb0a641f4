import pyarrow.compute as pc
import pyarrow.parquet as pq

orders = pq.read_table("orders.parquet")
customers = pq.read_table("customers.parquet")
sales = orders.join(customers, "customer")
large = sales.filter(pc.field("amount") > 150).sort_by([("amount", "descending")])
totals = sales.group_by(["country", "product"]).aggregate([("amount", "sum")])
print(large.num_rows, totals.num_rows)
