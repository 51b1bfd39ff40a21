module guard-go

go 1.24
