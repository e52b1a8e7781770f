package removal

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hwrules/hwrules/internal/controller/kube"
	"github.com/hwrules/hwrules/internal/controller/objects"
)

const (
	tokenLifetime = 24 * time.Hour
	// checkPeriod is how soon the cleanup account is repaired, and retryPeriod how soon that is tried again.
	checkPeriod, retryPeriod = time.Minute, 5 * time.Second
	// accountPatience is how long after the Deployment a tool may delete the account.
	accountPatience = 20 * time.Second
	// returnPatience is how long a tool that replaces objects may take to create them again.
	returnPatience = 10 * time.Second
	// cleanupTimeout is within the chart's terminationGracePeriodSeconds.
	cleanupTimeout = 170 * time.Second
	// askTimeout keeps an API server that cannot be reached from delaying a mere restart.
	askTimeout = 5 * time.Second
)

// Cleaner lets a replica that is stopped because hwrules is being removed take what was generated with it.
type Cleaner struct {
	// Install has the controller's own rights.
	Install
	// Server says where the API server is. Its credentials are not used.
	Server *rest.Config
	// Webhook and DRA say that the controller has those rights.
	Webhook, DRA bool

	// heir has the cleanup account's rights. It is nil until the install has been seen whole, so that a name which never
	// existed does not pass for a deleted one.
	heir    *Install
	renewAt time.Time
}

// StandBy keeps a token of the cleanup account until ctx ends.
func (c *Cleaner) StandBy(ctx context.Context) {
	var lastError string
	for {
		pause := checkPeriod
		if err := c.prepare(ctx); err == nil {
			lastError = ""
		} else if pause = retryPeriod; err.Error() != lastError && ctx.Err() == nil {
			lastError = err.Error()
			slog.Warn("this replica may be unable to clean up if hwrules is removed", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// prepare writes nothing while the token is fresh and works.
func (c *Cleaner) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, checkPeriod)
	defer cancel()
	if c.heir != nil && time.Now().Before(c.renewAt) {
		if _, err := c.heir.fate(ctx); err == nil {
			return nil
		}
	}
	if err := objects.CheckOnlyInstall(ctx, c, c.Namespace); err != nil {
		return err
	}
	fate, fateErr := c.fate(ctx)
	hasAccount, err := c.hasAccount(ctx)
	if err := errors.Join(fateErr, err); err != nil {
		return err
	}
	if fate != installed || !hasAccount {
		return fmt.Errorf("namespace %s lacks the ServiceAccount %s, or a Deployment with the labels %s", c.Namespace, controllerAccount, ControllerSelector)
	}
	if err := c.grant(ctx); err != nil {
		return err
	}
	return c.renewToken(ctx)
}

func (c *Cleaner) renewToken(ctx context.Context) error {
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(tokenLifetime.Seconds()))}}
	granted, err := c.CoreV1().ServiceAccounts(c.Namespace).CreateToken(ctx, cleanupName, request, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	config := rest.AnonymousClientConfig(c.Server)
	config.BearerToken = granted.Status.Token
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	// The API server may grant less time than was asked for.
	c.heir, c.renewAt = &Install{client, c.Namespace}, time.Now().Add(time.Until(granted.Status.ExpirationTimestamp.Time)/2)
	slog.Info("ready to clean up if hwrules is removed")
	return nil
}

// CleanUpIfRemoved is called after StandBy has returned and the replica has stopped leading. In any doubt it does nothing.
func (c *Cleaner) CleanUpIfRemoved() error {
	if c.heir == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	if !c.awaitRemoval(ctx) {
		return nil
	}
	slog.Info("cleaning up, because hwrules is being removed")
	for {
		err := c.cleanUp(ctx)
		// Once another replica has finished, the account has no rights, and soon does not exist.
		if err == nil || ctx.Err() != nil || c.hasLostRights(ctx) {
			return err
		}
		slog.Warn("will try again to clean up", "error", err)
		time.Sleep(time.Second)
	}
}

func (c *Cleaner) awaitRemoval(ctx context.Context) bool {
	began := time.Now()
	for lastSeen := began; ; time.Sleep(time.Second / 4) {
		bounded, cancel := context.WithTimeout(ctx, askTimeout)
		fate, err := c.heir.fate(bounded)
		cancel()
		switch {
		case err != nil && time.Since(began) > askTimeout:
			slog.Warn("cleaning nothing, because it is unknown whether hwrules is being removed", "error", err)
			return false
		case err != nil:
		case fate == installed, fate == withoutController && time.Since(began) > accountPatience:
			return false
		case fate == withoutController:
			lastSeen = time.Now()
		case fate == namespaceEnding, time.Since(lastSeen) > returnPatience:
			return true
		}
	}
}

func (c *Cleaner) hasLostRights(ctx context.Context) bool {
	_, err := c.heir.CoreV1().Namespaces().Get(ctx, c.Namespace, metav1.GetOptions{})
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err)
}

// cleanUp begins with what outlasts the namespace, since the account does not.
func (c *Cleaner) cleanUp(ctx context.Context) error {
	heir := c.heir
	fate, err := heir.fate(ctx)
	if err != nil || fate < removed {
		return err
	}
	err = objects.CheckOnlyInstall(ctx, heir, c.Namespace)
	if _, moved := errors.AsType[objects.OtherInstall](err); moved {
		slog.Info("cleaning nothing, because the nodes belong to another install")
		return nil
	} else if err != nil {
		return err
	}
	var spared InUse
	if fate == removed {
		if spared, err = heir.InUse(ctx); err != nil {
			return err
		}
	}
	for rule, why := range spared {
		slog.Warn("a rule's DaemonSets and node labels stay", "rule", rule, "why", why)
	}

	var errs []error
	if c.Webhook {
		errs = append(errs, heir.StopPodWebhook(ctx))
	}
	_, err = heir.ClearNodes(ctx, spared)
	if errs = append(errs, err); c.DRA {
		errs = append(errs, heir.DeleteDeviceClasses(ctx))
	}
	if fate == removed {
		errs = append(errs, heir.emptyNamespace(ctx, spared))
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return heir.DeleteCleanupAccount(ctx)
}

func (i Install) emptyNamespace(ctx context.Context, spared InUse) error {
	if _, err := i.DeleteWorkloads(ctx, spared); err != nil {
		return err
	}
	if err := i.ClearConfigMaps(ctx); err != nil {
		return err
	}
	// The Lease tells `hwrules uninstall` where the spared DaemonSets are. Without it, a wrong -n would take their labels.
	if len(spared) > 0 {
		return nil
	}
	return kube.Ignore(i.CoordinationV1().Leases(i.Namespace).Delete(ctx, objects.Lease, metav1.DeleteOptions{}), apierrors.IsNotFound)
}
