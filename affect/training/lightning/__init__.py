"""The DataModules, LightningModules and Trainer. Nothing else imports Lightning."""
