"""Problems of KernelBench (github.com/ScalingIntelligence/KernelBench), which gives their steps and sizes."""
