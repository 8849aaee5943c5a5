package ec2

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/smithy-go/logging"

	"github.com/nodescale/nodescale/internal/settings"
	"github.com/nodescale/nodescale/scaler/config"
)

const keyIDSecret, keySecret = "accessKeyID", "secretAccessKey"

// login makes no call. The SDK fetches default credentials when they are first needed.
func login(ctx context.Context, cloud config.Section, c settings.EC2) (sdk aws.Config, err error) {
	// The region is never taken from the environment, where a change would hide the whole fleet.
	if !regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`).MatchString(c.Region) {
		return sdk, fmt.Errorf("its region %.60q is not valid: give one under settings, such as eu-west-1", c.Region)
	}
	switch {
	case cloud.HasSecret(keyIDSecret) || cloud.HasSecret(keySecret):
		id, idErr := cloud.Secret(keyIDSecret)
		key, keyErr := cloud.Secret(keySecret)
		sdk.Credentials, err = credentials.NewStaticCredentialsProvider(id, key, ""), errors.Join(idErr, keyErr)
	case cloud.CheckOnly():
		sdk.Credentials = aws.AnonymousCredentials{}
	default:
		if sdk, err = awsconfig.LoadDefaultConfig(ctx, awsconfig.WithRegion(c.Region)); err != nil {
			err = fmt.Errorf("read the AWS SDK's default settings: %w", err)
		}
	}
	sdk.Region, sdk.Logger = c.Region, logging.LoggerFunc(logWarning)
	if c.Endpoint != "" {
		sdk.BaseEndpoint = &c.Endpoint
	}
	return sdk, err
}

// logWarning passes on what the SDK and the provider warn of, such as a missing permission.
func logWarning(level logging.Classification, format string, args ...any) {
	if level == logging.Warn {
		slog.Warn(fmt.Sprintf(format, args...))
	}
}
