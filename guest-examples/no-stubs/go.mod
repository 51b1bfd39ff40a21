module no-stubs

go 1.24
