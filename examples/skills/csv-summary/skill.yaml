# Without this file the skill works too, but every call needs an approval.
side_effects: [read:files]
