"""`harness checkup`: the go/no-go measurement, which needs no plan."""
