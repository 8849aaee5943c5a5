package ec2_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nodescale/nodescale/fake"
	"github.com/nodescale/nodescale/fake/ec2api"
	"github.com/nodescale/nodescale/provider"
	"github.com/nodescale/nodescale/provider/ec2"
)

// listingOf is a reply that has one instance, launched just now.
func listingOf(in ec2api.Server, state string) string {
	var tags strings.Builder
	for key, value := range in.Tags {
		fmt.Fprintf(&tags, "<item><key>%s</key><value>%s</value></item>", key, value)
	}
	return fmt.Sprintf(`<DescribeInstancesResponse><reservationSet><item><instancesSet><item>
		<instanceId>%s</instanceId><launchTime>%s</launchTime><instanceState><name>%s</name></instanceState><tagSet>%s</tagSet>
		</item></instancesSet></item></reservationSet></DescribeInstancesResponse>`, in.ID, time.Now().UTC().Format(time.RFC3339), state, &tags)
}

func TestAnInstanceIsDescribedAsKubernetesKnowsIt(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g, launched := w.group(workers()), time.Now()
		w.grow(g, "o", 1)
		elapse(time.Hour)
		id := w.alive()[0]
		w.cloud.Stop(w.machine(id))
		require.Equal(t, provider.StateStopped, w.list(g)[0].State)
		w.cloud.Start(w.machine(id))
		assert.Equal(t, []provider.Instance{{
			ID: id, Name: id, ProviderID: "aws:///us-east-1a/" + id, OrderID: "o", State: provider.StateRunning,
			Created: launched.UTC(), Revision: w.template(g).Revision,
		}}, w.list(w.group(workers())))
	})
}

func TestAListingGoesOnPastAnEmptyPage(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		for range 3 {
			w.boot(g, 1)
		}
		w.api.SetBehavior(ec2api.Behavior{SparsePages: true})
		assert.Equal(t, map[string]int{listings: 3}, w.cost(func() { assert.Len(t, w.list(w.group(workers())), 3) }))
	})
}

func TestABrokenListingIsNotTakenForAnEmptyOne(t *testing.T) {
	inEachWorld(t, map[string]string{
		"empty":           "",
		"a proxy's page":  "<html>Sign in</html>",
		"cut short":       "<DescribeInstancesResponse><reservationSet><item>",
		"pages in a loop": "<DescribeInstancesResponse><nextToken>again</nextToken></DescribeInstancesResponse>",
		"no ID":           listingOf(ec2api.Server{}, "running"),
	}, func(t *testing.T, w *world, body string) {
		w.answer(listings, http.StatusOK, body)
		_, err := w.group(workers()).Instances(t.Context())
		assert.ErrorIs(t, err, provider.ClassTransient)
	})
}

func TestAnInstanceOfAnotherOwnerIsNotCountedWhateverTheFilterMatches(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.boot(w.groupIn(w.accountWith(ec2.Config{Owner: "Fleet"}, w.sdk()), workers()), 1)
		w.answer(listings, http.StatusOK, listingOf(w.api.Servers()[0], "running"))
		assert.Empty(t, w.list(w.group(workers())))
	})
}

func TestALateFailureIsListedUntilItIsRemovedAndNeverAgain(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.stock.SetShortage(fake.FailLate, 10*time.Second)
		w.stock.SetStock(0)
		g := w.group(workers())
		ids := w.boot(g, 2)
		for _, reader := range []*ec2.Group{g, w.group(workers())} { // it is still news after a restart
			all := w.list(reader)
			require.Len(t, all, 2)
			require.ErrorIs(t, all[0].Err, provider.ClassCapacity)
		}
		require.NoError(t, g.Remove(t.Context(), ids[0]))
		for range 90 { // EC2 forgets both meanwhile
			require.Equal(t, ids[1:], idsOf(w.list(g)))
			elapse(time.Minute)
		}
		require.NoError(t, g.Remove(t.Context(), ids[1]))
		assert.Empty(t, w.list(g))
	})
}

func TestOldFailuresDoNotShowAgainAfterARestart(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.stock.SetFailedBoots(1)
		require.Len(t, w.boot(w.group(workers()), 2), 2)
		elapse(4 * time.Minute)
		g := w.group(workers())
		assert.Empty(t, w.list(g))
		assert.Empty(t, w.list(g))
	})
}

func TestASpotInstanceThatRanIsGoneAndNotFailedOnceItIsTaken(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(spotWorkers())
		id := w.boot(g, 1)[0]
		stale := listingOf(w.api.Servers()[0], "running")
		w.cloud.Preempt(w.machine(id))
		assert.Empty(t, w.list(g))
		assert.Empty(t, w.list(w.group(spotWorkers())))
		w.answer(listings, http.StatusOK, stale)
		assert.Empty(t, w.list(g), "a stale reply does not bring it back")
	})
}

func TestAnInstanceThatOneListingSkipsIsNotGone(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		g := w.group(workers())
		ids := w.boot(g, 2)
		w.before(func(rw http.ResponseWriter, form url.Values) bool {
			skips := form.Get("Filter.1.Name") == "tag:nodescale-owner"
			if skips {
				_, _ = fmt.Fprint(rw, "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>")
			}
			return skips
		})
		assert.Equal(t, ids, idsOf(w.list(g)))
	})
}
