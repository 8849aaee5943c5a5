module github.com/nodescale/nodescale

go 1.25.0

require golang.org/x/time v0.15.0

require (
	github.com/stretchr/testify v1.12.1
	go.yaml.in/yaml/v3 v3.0.5 // indirect
)
