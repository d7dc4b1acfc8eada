"""The format of Gemini's generateContent, on the Gemini API and on Vertex AI."""
