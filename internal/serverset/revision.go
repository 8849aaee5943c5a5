package serverset

import (
	"context"
	"maps"
	"time"

	"github.com/nodescale/nodescale/internal/providerkit"
)

// An ImageQuery finds the ID of the image that a name stands for now. The groups of an account
// whose queries have the same key share one answer. Templates and creates both go by it, so a new
// server has the revision of its group's template.
type ImageQuery struct {
	Key  string
	Find func(ctx context.Context) (id string, err error)
}

func (g *Group) imageID(ctx context.Context, maxAge time.Duration) (string, error) {
	q, err := g.Image(ctx)
	if err != nil {
		return "", err
	}
	return g.Account.images.At(q.Key).Get(ctx, g.Account.Now(), maxAge, q.Find)
}

// Revision is that of a server made now. While the image cannot be looked up, it stays as it
// was, or empty: a group must be able to shrink without its image, and a create reports the cause.
func (g *Group) Revision(ctx context.Context) string {
	ctx, cancel := providerkit.Aside(ctx)
	defer cancel()
	q, err := g.Image(ctx)
	if err != nil {
		return ""
	}
	id := g.Account.images.At(q.Key).Best(ctx, g.Account.Now(), LookUpAge, q.Find)
	if id == "" {
		return ""
	}
	return g.RevisionWith(id)
}

// RevisionWith is the revision of a server that is made from the image.
func (g *Group) RevisionWith(image string) string {
	settings := providerkit.Settings{"image": {image}}
	maps.Copy(settings, g.Settings)
	return settings.Revision()
}
