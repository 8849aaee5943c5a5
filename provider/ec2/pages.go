package ec2

import (
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/nodescale/nodescale/provider"
)

// pageSize is the most that EC2 puts on a page.
const pageSize = 1000

// eachPage calls read with the token of each page in turn. A page may be empty and still have a successor.
func eachPage(read func(token *string) (next *string, err error)) error {
	followed := map[string]bool{}
	for token := (*string)(nil); ; {
		next, err := read(token)
		if err != nil || aws.ToString(next) == "" {
			return Classify(err)
		}
		if followed[*next] {
			return &provider.Error{Class: provider.ClassTransient, Message: "a listing came back to a page that it had read: look for a proxy in the way"}
		}
		token, followed[*next] = next, true
	}
}

func filter(name string, values ...string) []types.Filter {
	return []types.Filter{{Name: &name, Values: values}}
}
