AWSTemplateFormatVersion: "2010-09-09"
Description: Countersign on Fargate, with RDS, a signing key in KMS and a locked bucket of receipts

Parameters:
  Image:
    Type: String
    Description: Your build of infra/Dockerfile for x86-64, as ACCOUNT.dkr.ecr.REGION.amazonaws.com/REPOSITORY:TAG
  ImageRepositoryArn:
    Type: String
    Description: The ECR repository that holds it
  Host:
    Type: String
    Description: Where people open Countersign. Passkeys are bound to it
    AllowedPattern: "[a-z0-9][a-z0-9.-]*"
  CertificateArn:
    Type: String
    Description: The host's certificate in ACM
  Vpc:
    Type: AWS::EC2::VPC::Id
  PublicSubnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: For the load balancer, in two zones or more
  PrivateSubnets:
    Type: List<AWS::EC2::Subnet::Id>
    Description: For the servers and the database, in two zones or more, with a route out
  AllowedCidr:
    Type: String
    Description: The addresses that may reach the load balancer
    AllowedPattern: '(\d{1,3}\.){3}\d{1,3}/\d{1,2}'
  DatabaseClass:
    Type: String
    Default: db.t4g.small
  DatabaseAuthorities:
    Type: String
    Description: Where a task fetches the authorities of RDS, which are not among the system's
    Default: https://truststore.pki.rds.amazonaws.com/global/global-bundle.pem
    AllowedPattern: https://.+
  LockDays:
    Type: Number
    Description: How long Object Lock holds each receipt
    Default: 365
    MinValue: 1
  MoreSettings:
    Type: String
    Description: More of countersign.toml, such as prometheus.url = "https://prometheus.example.com"
    Default: ""

Resources:
  # What outlasts the stack

  SigningKey:
    Type: AWS::KMS::Key
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Signs Countersign's receipts
      KeySpec: ECC_NIST_EDWARDS25519
      KeyUsage: SIGN_VERIFY

  Archive:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: { Status: Enabled }
      ObjectLockEnabled: true
      # With a default, the server needs no right to set a retention.
      ObjectLockConfiguration:
        ObjectLockEnabled: Enabled
        Rule:
          DefaultRetention: { Mode: GOVERNANCE, Days: !Ref LockDays }
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

  ArchivePolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Archive
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Archive.Arn, !Sub "${Archive.Arn}/*"]
            Condition: { Bool: { aws:SecureTransport: "false" } }

  Database:
    Type: AWS::RDS::DBInstance
    DeletionPolicy: Snapshot
    UpdateReplacePolicy: Snapshot
    Properties:
      Engine: postgres
      EngineVersion: "15"
      DBInstanceClass: !Ref DatabaseClass
      DBName: countersign
      MasterUsername: countersign_owner
      MasterUserPassword: !Sub "{{resolve:secretsmanager:${OwnerPassword}}}"
      AllocatedStorage: "20"
      MaxAllocatedStorage: 200
      StorageType: gp3
      StorageEncrypted: true
      MultiAZ: true
      BackupRetentionPeriod: 14
      DeletionProtection: true
      PubliclyAccessible: false
      DBSubnetGroupName: !Ref DatabaseSubnets
      VPCSecurityGroups: [!Ref DatabaseGroup]

  # Secrets. Letters and digits need no escaping in a URL, and 44 of them are valid base64.

  OwnerPassword:
    Type: AWS::SecretsManager::Secret
    Properties:
      GenerateSecretString: { PasswordLength: 32, ExcludePunctuation: true }

  ServerPassword:
    Type: AWS::SecretsManager::Secret
    Properties:
      GenerateSecretString: { PasswordLength: 32, ExcludePunctuation: true }

  ActionSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      GenerateSecretString: { PasswordLength: 44, ExcludePunctuation: true }

  MetricsToken:
    Type: AWS::SecretsManager::Secret
    Properties:
      GenerateSecretString: { PasswordLength: 32, ExcludePunctuation: true }

  # Rights

  ServerRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: ecs-tasks.amazonaws.com }
            Action: sts:AssumeRole
            Condition: { StringEquals: { aws:SourceAccount: !Ref AWS::AccountId } }
      Policies:
        - PolicyName: receipts
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [kms:GetPublicKey, kms:Sign]
                Resource: !GetAtt SigningKey.Arn
              - Effect: Allow
                Action: [s3:GetBucketVersioning, s3:GetBucketObjectLockConfiguration]
                Resource: !GetAtt Archive.Arn
              - Effect: Allow
                Action: [s3:PutObject, s3:GetObject, s3:GetObjectVersion]
                Resource: !Sub ${Archive.Arn}/*

  LaunchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: ecs-tasks.amazonaws.com }
            Action: sts:AssumeRole
            Condition: { StringEquals: { aws:SourceAccount: !Ref AWS::AccountId } }
      Policies:
        - PolicyName: launch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ecr:GetAuthorizationToken
                Resource: "*"
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource: !Ref ImageRepositoryArn
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref OwnerPassword, !Ref ServerPassword, !Ref ActionSecret, !Ref MetricsToken]

  # The servers

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: 90

  Cluster:
    Type: AWS::ECS::Cluster

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      Cpu: "512"
      Memory: "1024"
      TaskRoleArn: !GetAtt ServerRole.Arn
      ExecutionRoleArn: !GetAtt LaunchRole.Arn
      # It takes its owner from the image's VOLUME of the same path.
      Volumes: [{ Name: data }]
      ContainerDefinitions:
        # Makes the serving role, writes the settings and migrates. Only this container has the owner's password.
        - Name: prepare
          Image: !Ref Image
          Essential: false
          EntryPoint: [sh, -euc]
          Command:
            - |
              umask 077
              curl --fail --silent --show-error --retry 5 --output "$PGSSLROOTCERT" "$AUTHORITIES"
              psql --quiet --set ON_ERROR_STOP=1 <<'SQL'
                \getenv password SERVER_PASSWORD
                select from pg_advisory_lock(0) \gset
                select 'create role countersign login' where to_regrole('countersign') is null \gexec
                alter role countersign password :'password';
              SQL
              database="$PGHOST:$PGPORT/$PGDATABASE"
              printf 'database_url = "%s"\n%s' "postgres://countersign:$SERVER_PASSWORD@$database" "$SETTINGS" > countersign.toml
              COUNTERSIGN_MIGRATION_DATABASE_URL="postgres://$PGUSER:$PGPASSWORD@$database" countersign tenant list
          Environment:
            - { Name: AUTHORITIES, Value: !Ref DatabaseAuthorities }
            - { Name: PGHOST, Value: !GetAtt Database.Endpoint.Address }
            - { Name: PGPORT, Value: !GetAtt Database.Endpoint.Port }
            - { Name: PGDATABASE, Value: countersign }
            - { Name: PGUSER, Value: countersign_owner }
            - { Name: PGSSLMODE, Value: verify-full }
            - { Name: PGSSLROOTCERT, Value: rds.pem }
            - Name: SETTINGS
              Value: !Sub |
                public_url = "https://${Host}"
                behind_proxy = true
                database_ca_file = "rds.pem"
                action_secret = { env = "ACTION_SECRET" }
                metrics_token = { env = "METRICS_TOKEN" }
                signing.kms = { name = "${SigningKey}", region = "${AWS::Region}" }
                archive.s3 = { name = "${Archive}", region = "${AWS::Region}" }
                ${MoreSettings}
          Secrets:
            - { Name: PGPASSWORD, ValueFrom: !Ref OwnerPassword }
            - { Name: SERVER_PASSWORD, ValueFrom: !Ref ServerPassword }
          MountPoints: [{ SourceVolume: data, ContainerPath: /var/lib/countersign }]
          ReadonlyRootFilesystem: true
          LinuxParameters: { Capabilities: { Drop: [ALL] } }
          LogConfiguration:
            LogDriver: awslogs
            Options: { awslogs-group: !Ref Logs, awslogs-region: !Ref AWS::Region, awslogs-stream-prefix: task }

        - Name: countersign
          Image: !Ref Image
          DependsOn: [{ ContainerName: prepare, Condition: SUCCESS }]
          Command: [serve]
          Environment:
            - { Name: COUNTERSIGN_CONFIG, Value: countersign.toml }
            - { Name: COUNTERSIGN_LOG_FORMAT, Value: json }
          Secrets:
            - { Name: ACTION_SECRET, ValueFrom: !Ref ActionSecret }
            - { Name: METRICS_TOKEN, ValueFrom: !Ref MetricsToken }
          PortMappings: [{ ContainerPort: 8750 }]
          # The server gives its work 25 seconds to finish.
          StopTimeout: 40
          MountPoints: [{ SourceVolume: data, ContainerPath: /var/lib/countersign }]
          ReadonlyRootFilesystem: true
          LinuxParameters: { Capabilities: { Drop: [ALL] } }
          LogConfiguration:
            LogDriver: awslogs
            Options: { awslogs-group: !Ref Logs, awslogs-region: !Ref AWS::Region, awslogs-stream-prefix: task }

  Service:
    Type: AWS::ECS::Service
    DependsOn: Listener
    Properties:
      Cluster: !Ref Cluster
      TaskDefinition: !Ref Task
      LaunchType: FARGATE
      DesiredCount: 2
      HealthCheckGracePeriodSeconds: 120
      DeploymentConfiguration:
        DeploymentCircuitBreaker: { Enable: true, Rollback: true }
      NetworkConfiguration:
        AwsvpcConfiguration: { Subnets: !Ref PrivateSubnets, SecurityGroups: [!Ref ServerGroup] }
      LoadBalancers:
        - { ContainerName: countersign, ContainerPort: 8750, TargetGroupArn: !Ref Targets }

  # The network: each tier admits only the one before it.

  Balancer:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Properties:
      Subnets: !Ref PublicSubnets
      SecurityGroups: [!Ref BalancerGroup]
      LoadBalancerAttributes:
        - { Key: routing.http.drop_invalid_header_fields.enabled, Value: "true" }

  Listener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Properties:
      LoadBalancerArn: !Ref Balancer
      Protocol: HTTPS
      Port: 443
      SslPolicy: ELBSecurityPolicy-TLS13-1-2-2021-06
      Certificates: [{ CertificateArn: !Ref CertificateArn }]
      DefaultActions: [{ Type: forward, TargetGroupArn: !Ref Targets }]

  Targets:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Properties:
      VpcId: !Ref Vpc
      TargetType: ip
      Protocol: HTTP
      Port: 8750
      # Not /readyz: ECS replaces a task that fails this check, and would replace them all while RDS fails over.
      HealthCheckPath: /healthz
      HealthCheckIntervalSeconds: 10
      TargetGroupAttributes:
        - { Key: deregistration_delay.timeout_seconds, Value: "30" }

  BalancerGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Countersign load balancer
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: !Ref AllowedCidr }

  ServerGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Countersign servers
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 8750, ToPort: 8750, SourceSecurityGroupId: !Ref BalancerGroup }

  DatabaseGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Countersign database
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 5432, ToPort: 5432, SourceSecurityGroupId: !Ref ServerGroup }

  DatabaseSubnets:
    Type: AWS::RDS::DBSubnetGroup
    Properties:
      DBSubnetGroupDescription: Countersign database
      SubnetIds: !Ref PrivateSubnets

Outputs:
  BalancerName:
    Description: Point the host at this name
    Value: !GetAtt Balancer.DNSName
  Logs:
    Description: The first administrator's invitation is the newest one here
    Value: !Ref Logs
  ServerGroup:
    Description: Admit this group to Prometheus and to the targets of actions
    Value: !Ref ServerGroup
  ActionSecret:
    Description: Give its value to the targets of actions, after whsec_
    Value: !Ref ActionSecret
  MetricsToken:
    Description: The bearer token for /metrics
    Value: !Ref MetricsToken
