import pandas as pd

orders = pd.read_csv("orders.csv")
customers = pd.read_csv("customers.csv")
orders["product"] = orders["product"].str.upper()
sales = orders.merge(customers, on="customer")
totals = sales.groupby(["country", "product"])["amount"].sum().reset_index()
print(totals.sort_values("amount", ascending=False).head())
